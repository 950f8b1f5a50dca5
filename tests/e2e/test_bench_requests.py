"""What `bench serve` sends, and where."""

import socket

import pytest
from bench_runs import FAST, conversation, some_words
from certificates import certificate, server_context
from harness import read_summary

SMALL = "--input-len 12 --output-len 3"


def test_a_vllm_command_line_runs_unchanged(bench, mock):
    port = mock(*FAST, "--model", "facebook/opt-125m", "--bos").url.rsplit(":", 1)[1]
    out = bench.plain(
        "--dataset-name random --model facebook/opt-125m --served-model-name facebook/opt-125m",
        "--random-input-len 700 --random-output-len 1 --endpoint /v1/completions --ignore-eos",
        f"--host localhost --port {port} --request-rate 200 --num-prompts 100",
    ).out
    assert "Successful requests:                     100       \n" in out
    # The server's BOS is part of the 700, although no tokenizer told of it.
    assert "Total input tokens:                      70000     \n" in out


def test_tgi_with_pings_loses_no_request(bench):
    rows = [conversation(f"{some_words(8)} {i}", some_words(6)) for i in range(90)]
    result = bench.run(
        "--backend tgi --model MODEL --dataset-name sharegpt --request-rate inf --num-prompts 80",
        "--endpoint /generate_stream --dataset-path",
        bench.write("sharegpt.json", rows),
        mock=("--ping", "2ms"),
    )
    assert [result.saved[key] for key in ("completed", "failed", "total_output_tokens")] == [80, 0, 480]


def test_the_body_of_completions(bench):
    result = bench.run(SMALL)
    assert {**result.bodies[0], "prompt": None} == {
        "model": "mock",
        "prompt": None,
        "max_tokens": 3,
        "repetition_penalty": 1,
        "logprobs": None,
        "ignore_eos": True,
        "stream": True,
        "stream_options": {"include_usage": True},
    }
    assert result.saved["input_lens"] == [12] * 4


def test_the_body_of_chat(bench):
    body = bench.run(SMALL, "--endpoint-type openai-chat").bodies[0]
    assert set(body) == {
        "model",
        "messages",
        "max_completion_tokens",
        "ignore_eos",
        "stream",
        "stream_options",
    }
    assert [part["type"] for part in body["messages"][0]["content"]] == ["text"]


@pytest.mark.parametrize(
    ("backend", "path"),
    [
        *((name, "/v1/completions") for name in ("vllm", "openai-comp", "sglang", "lmdeploy", "scalellm")),
        ("openai-chat", "/v1/chat/completions"),
        ("openai-responses", "/v1/responses"),
        ("tgi", "/generate_stream"),
        ("tensorrt-llm", "/v2/models/mock/generate_stream"),
        ("deepspeed-mii", "/mii/mock"),
    ],
)
def test_generating_backends_take_their_own_route(bench, backend, path):
    result = bench.run(SMALL, "--model mock --backend", backend)
    assert [line["path"] for line in result.sent] == [path] * 4
    assert (result.saved["backend"], result.saved["output_lens"]) == (backend, [3] * 4)


@pytest.mark.parametrize(
    ("backend", "path", "keys"),
    [
        ("openai-embeddings", "/v1/embeddings", {"input", "truncate_prompt_tokens"}),
        ("openai-embeddings-chat", "/v1/embeddings", {"messages", "truncate_prompt_tokens"}),
        ("openai-embeddings-clip", "/v1/embeddings", {"messages", "truncate_prompt_tokens"}),
        ("openai-embeddings-vlm2vec", "/v1/embeddings", {"messages", "truncate_prompt_tokens"}),
        ("infinity-embeddings", "/embeddings", {"input"}),
        ("infinity-embeddings-clip", "/embeddings", {"input"}),
        ("vllm-pooling", "/pooling", {"input", "truncate_prompt_tokens"}),
        ("vllm-systemone", "/v1/systemone", {"state", "questions"}),
        ("openai-decisions", "/v1/decisions", {"input", "questions"}),
    ],
)
def test_pooling_backends(bench, server, backend, path, keys):
    reply = {"data": [{"embedding": [0.5]}] * 3, "usage": {"prompt_tokens": 11}}
    stub = server(lambda exchange: exchange.reply(200, reply))
    result = bench.run(SMALL, "--backend", backend, url=stub.url)
    assert {(seen.path, *sorted(seen.json)) for seen in stub.requests} == {(path, *sorted({"model", *keys}))}
    assert (result.saved["completed"], result.saved["total_input_tokens"]) == (4, 44)
    assert "mean_e2el_ms" in result.saved and "total_output_tokens" not in result.saved
    assert "Input throughput (inputs/s):" in result.out and "TTFT" not in result.out


@pytest.mark.parametrize("backend", ["openai-embeddings", "vllm-pooling", "vllm-rerank"])
def test_fewer_results_than_inputs_are_a_failure(bench, server, backend):
    def answer(exchange):
        count = 1 if exchange.headers.get("x-request-id", "").endswith("-0") else 3
        exchange.reply(200, {"data": [{"embedding": [0.5]}] * count, "usage": {"prompt_tokens": 11}})

    result = bench.run(
        SMALL, "--num-prompts 6 --random-batch-size 3 --backend", backend, url=server(answer).url
    )
    assert result.saved["completed"] == 1 and "results asked for" in result.saved["errors"][0]


def test_sampling_is_sent_only_if_given_and_extra_body_wins(bench):
    body = bench.dry(
        "--temperature 0 --top-p 0.9 --top-k 4 --min-p 0.1 --frequency-penalty -0.5 --presence-penalty 0.25",
        "--repetition-penalty 1.2 --logprobs 2 --best-of 3 --use-beam-search",
        """--extra-body '{"top_k": 7, "stop": [], "odd key\\"": {"x": null}}'""",
    ).bodies[0]
    wanted = {"temperature": 0, "top_p": 0.9, "top_k": 7, "min_p": 0.1, "frequency_penalty": -0.5}
    wanted |= {"presence_penalty": 0.25, "repetition_penalty": 1.2, "logprobs": 2, "best_of": 3}
    wanted |= {"use_beam_search": True, "stop": [], 'odd key"': {"x": None}}
    assert {key: body[key] for key in wanted} == wanted


def test_ignore_eos_forces_the_length(bench):
    flags = [
        "--dataset-name custom --custom-output-len 9 --dataset-path",
        bench.write("p.jsonl", [{"prompt": "a"}]),
    ]
    early = (*FAST, "--stop-after", 2)
    assert bench.run(*flags, mock=early).saved["output_lens"] == [2] * 4
    assert bench.run(*flags, "--ignore-eos", mock=early).saved["output_lens"] == [9] * 4


def test_lora_modules(bench):
    def models(*flags):
        return [body["model"] for body in bench.dry("--num-prompts 8 --lora-modules a b c", *flags).bodies]

    assert models("--lora-assignment round-robin") == list("abcabcab")
    assert models() == list("bbabcbbb")  # random.choice after random.seed(0)


def test_request_ids(bench):
    ids = [line["headers"]["x-request-id"] for line in bench.run(SMALL, "--request-id-prefix job-").sent]
    assert ids == ["job-0", "job-1", "job-2", "job-3"]


def test_the_request_id_replaces_a_header_of_its_name(bench, server):
    stub = server()
    bench.run(SMALL, "--request-id-prefix job- --header X-Request-ID=mine", url=stub.url)
    ids = sorted(seen.headers.get_all("x-request-id") for seen in stub.requests)
    assert ids == [["job-0"], ["job-1"], ["job-2"], ["job-3"], ["mine"]]


def test_the_key_and_headers_go_with_every_call(bench):
    result = bench.run(
        SMALL,
        "--header X-Team=blue X-Other=a=b --profile",
        mock=(*FAST, "--api-key", "made-up-key"),
        env={"OPENAI_API_KEY": "made-up-key"},
    )
    assert {"/v1/models", "/tokenize", "/metrics", "/start_profile", "/stop_profile"} < set(result.paths)
    for line in result.log:
        headers = line["headers"]
        assert (headers["x-team"], headers["x-other"], "authorization" in headers) == ("blue", "a=b", True)


def test_a_secret_header_is_sent_and_reaches_no_output(bench, tmp_path):
    flags = [SMALL, "--header 'Authorization=Bearer made-up-key'"]
    env = {"SAVE_TO_PYTORCH_BENCHMARK_FORMAT": "1"}
    result = bench.run(*flags, "--out run", mock=(*FAST, "--api-key", "made-up-key"), env=env)
    assert read_summary(tmp_path / "run")["requests"]["ok"] == 4
    files = [path.read_text() for path in tmp_path.rglob("*") if path.is_file()]
    emitted = bench.plain(*flags, "--emit-scenario")
    assert not any("made-up-key" in text for text in (*files, result.out, result.err, emitted.out))
    assert 'os.getenv("HEADER_AUTHORIZATION")' in emitted.out


def test_the_model_comes_from_the_server(bench, server):
    listing = {"data": [{"id": "alias", "root": "org/real"}]}
    stub = server(get=lambda exchange: exchange.reply(200, listing))
    assert bench.run(SMALL, url=stub.url).saved["model_id"] == "org/real"
    assert stub.requests[-1].json["model"] == "alias"


def test_served_model_name_is_sent_and_the_model_gives_the_tokenizer(bench):
    folder = bench.letter_tokenizer().parent
    result = bench.run(SMALL, "--served-model-name alias --model", folder)
    assert {(body["model"], len(body["prompt"])) for body in result.bodies} == {("alias", 12)}
    assert result.saved["model_id"] == result.saved["tokenizer_id"] == str(folder)


def test_tokenizer(bench):
    assert {len(prompt) for prompt in bench.dry(SMALL, "--tokenizer", bench.letter_tokenizer()).prompts} == {
        12
    }


def test_endpoint(bench, server):
    stub = server()
    bench.run(SMALL, "--endpoint /other/completions?x=1", url=stub.url + "/gate")
    assert {seen.path for seen in stub.requests} == {"/gate/other/completions?x=1"}


def test_insecure(bench, server, tmp_path):
    url = server(tls=server_context(certificate(tmp_path, "own"))).url
    assert "--insecure" in bench.run(SMALL, url=url, expect=3).err
    assert bench.run(SMALL, "--insecure", url=url).saved["completed"] == 4


def test_the_probe_is_always_on_and_its_cure_names_our_flags(bench):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        result = bench.run("--model m", url=f"http://127.0.0.1:{unheard.getsockname()[1]}", expect=3)
    assert "--ready-check-timeout-sec" in result.err and "--url" not in result.err
    assert (result.out, result.saved) == ("", None)


def test_ready_check_waits_for_a_server_that_is_starting(bench):
    assert (
        bench.run(SMALL, "--ready-check-timeout-sec 60", mock=("--startup", "0.5s")).saved["completed"] == 4
    )


def test_trace_http_shows_the_probe(bench):
    assert "POST http://127.0.0.1" in bench.run(SMALL, "--trace-http").err


@pytest.mark.parametrize("from_file", [False, True])
def test_probe_and_warm_up_prime_nothing(bench, from_file):
    rows = bench.write("p.jsonl", [{"prompt": f"{i} {some_words(60)}"} for i in range(4)])
    dataset = ["--dataset-name custom --skip-chat-template --dataset-path", rows]
    dataset = dataset if from_file else ["--input-len 40 --random-prefix-len 32"]
    result = bench.run(*dataset, "--output-len 2 --num-warmups 6 --seed 0")
    calls = [line for line in result.log if line["path"] == "/v1/completions"]
    before, measured = calls[:7], calls[7:]
    assert sorted(measured, key=result.sent.index) == result.sent
    starts = [{line["body"]["prompt"][:30] for line in lines} for lines in (before, measured)]
    assert len(starts[0]) == 7 and not starts[0] & starts[1]


def test_only_an_explicit_seed_or_salt_fixes_the_prompts(bench):
    def prompts(flags):
        return bench.dry(SMALL, flags).prompts

    assert prompts("") != prompts("")
    assert prompts("--seed 0") == prompts("--seed 0") != prompts("--seed 1")
    assert prompts("--salt a") == prompts("--salt a") != prompts("--salt b")


def test_the_profiler_covers_the_measured_requests_alone(bench):
    result = bench.run(SMALL, "--profile --num-warmups 2")
    paths = [path for path in result.paths if path.endswith(("_profile", "/completions"))]
    assert paths == ["/v1/completions"] * 3 + ["/start_profile"] + ["/v1/completions"] * 4 + ["/stop_profile"]
    assert "Profiler started" in result.out and result.out.endswith("Profiler stopped\n")


def test_mock(bench):
    result = bench.plain(SMALL, "--num-prompts 2 --mock --mock-option model=little --save-result")
    assert "First model name: little" in result.out and "simulated server" in result.err
    assert '"mock": true' in next(bench.folder.glob("openai-*.json")).read_text()
