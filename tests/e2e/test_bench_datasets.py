"""vLLM's datasets. Without a tokenizer a word counts as a token; tests/interop compares with vLLM itself."""

import base64
import io
import wave

import pytest
from bench_runs import FAST, conversation, some_words
from harness import ROOT
from mock_client import metrics
from PIL import Image

CHAT = "--backend openai-chat"


def parts_of(body):
    return body["messages"][0]["content"]


def decoded(url):
    return base64.b64decode(url.split(",", 1)[1])


def named(name, path):
    return ["--dataset-name", name, "--dataset-path", path]


def recording(path, seconds):
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, 8000, 0, "NONE", ""))
        file.writeframes(b"\0\0" * 8000 * seconds)
    return str(path)


def picture(path):
    Image.new("RGB", (3, 2)).save(path)
    return str(path)


def test_random_lengths_are_numpys(bench):
    result = bench.dry("--random-input-len 100 --random-output-len 20 --random-range-ratio 0.5")
    # default_rng(0).integers(50, 151, 4), then .integers(10, 31, 4)
    assert (result.lengths, result.limits) == ([135, 114, 101, 77], [16, 10, 11, 10])
    one_side = bench.dry(
        """--input-len 100 --output-len 20 --random-range-ratio '{"input": 0.5, "output": 0}'"""
    )
    assert (one_side.lengths, one_side.limits) == (result.lengths, [20] * 4)


def test_a_range_of_lengths_is_stated(bench):
    err = bench.dry("--input-len 100 --output-len 20 --random-range-ratio 0.5").err
    assert "prompts have 50 to 150 tokens, and replies 10 to 30" in err and "--legacy-range-ratio" in err
    assert "prompts have" not in bench.dry("--input-len 100").err


def test_the_older_meaning_of_the_range_ratio(bench):
    flags = "--input-len 100 --output-len 20 --legacy-range-ratio"
    result = bench.dry(flags, "--random-range-ratio 0.8")
    # np.random.seed(0), then randint(80, 101, 4) and randint(16, 21, 4)
    assert (result.lengths, result.limits) == ([92, 95, 80, 83], [19, 19, 17, 19])
    assert "prompts have 80 to 100 tokens, and replies 16 to 20" in result.err
    for fixed in ("", "--random-range-ratio 1.0"):
        result = bench.dry(flags, fixed)
        assert result.lengths == [100] * 4 and "range-ratio" not in result.err


@pytest.mark.parametrize(
    "flags", ["--backend vllm --dsv4", "--apply-chat-template --warmup-requests 1", CHAT]
)
def test_use_chat_template_is_within_the_input_length(bench, flags):
    result = bench.run("--input-len 40 --output-len 2", flags, *["--use-chat-template"] * (flags == CHAT))
    assert result.saved["input_lens"] == [40] * 4
    if flags != CHAT:
        assert all(body["prompt"].startswith("<|user|>") for body in result.bodies)
        assert ("Warming up with 1" in result.out) == ("warmup" in flags)


def test_the_line_of_inferencex(bench):
    result = bench.run(
        "--model mock --backend vllm --dataset-name random --random-input-len 200 --random-output-len 20",
        "--random-range-ratio 0.8 --num-prompts 20 --max-concurrency 2 --request-rate inf --ignore-eos",
        "--num-warmups 4 --percentile-metrics 'ttft,tpot,itl,e2el' --use-chat-template --trust-remote-code",
        "--tokenizer-mode auto --random-num-workers 4 --legacy-range-ratio",
    )
    assert all(160 <= length <= 200 for length in result.saved["input_lens"])
    assert set(result.saved["output_lens"]) <= set(range(16, 21))


def test_random_prefix_is_extra_and_shared(bench):
    prompts = [prompt.split() for prompt in bench.dry("--input-len 10 --random-prefix-len 5").prompts]
    assert {len(prompt) for prompt in prompts} == {15}
    assert (len({tuple(p[:5]) for p in prompts}), len({tuple(p[5:]) for p in prompts})) == (1, 4)


def test_prompts_follow_a_server_whose_tokenizer_counts_more(bench, tmp_path):
    theirs = bench.letter_tokenizer()
    mine = tmp_path / "mine.json"
    mine.write_text(
        theirs.read_text()
        .replace('"vocab": {', '"vocab": {" a": 200, " t": 201, " to": 202, ')
        .replace('"merges": []', '"merges": [[" ", "a"], [" ", "t"], [" t", "o"]]')
    )
    result = bench.run(
        "--input-len 300 --output-len 1 --tokenizer", mine, mock=(*FAST, "--tokenizer", theirs)
    )
    assert "the server counts" in result.err


def test_embedding_batches(bench):
    result = bench.run("--backend openai-embeddings --num-prompts 5 --random-batch-size 2 --input-len 6")
    assert [len(body["input"]) for body in result.bodies] == [2, 2, 1]
    assert [result.saved[key] for key in ("completed", "total_input_sequences", "total_input_tokens")] == [
        3,
        5,
        30,
    ]


def test_random_rerank(bench):
    def sizes(*flags):
        result = bench.run("--backend vllm-rerank --dataset-name random-rerank --input-len 20", *flags)
        assert len({body["query"] for body in result.bodies}) == 1
        return [[len(text.split()) for text in (body["query"], *body["documents"])] for body in result.bodies]

    assert sizes("--random-batch-size 2") == [[9, 10, 10]] * 2
    assert sizes("--random-batch-size 3 --no-reranker") == [[20, 20, 20], [20, 20]]


def test_random_mm(bench):
    def media(*flags):
        bodies = bench.dry(CHAT, "--dataset-name random-mm --input-len 5 --num-prompts 20", *flags).bodies
        return [[part[part["type"]]["url"] for part in parts_of(body)[1:]] for body in bodies]

    varied = media(
        "--random-mm-bucket-config '{(16, 24, 1): 1.0}' --random-mm-base-items-per-request 2",
        "--random-mm-num-mm-items-range-ratio 0.5",
    )
    assert {len(urls) for urls in varied} == {1, 2, 3}
    assert {Image.open(io.BytesIO(decoded(url))).size for urls in varied for url in urls} == {(24, 16)}
    mixed = [
        "--random-mm-bucket-config '{(16, 16, 1): 0.1, (16, 16, 4): 0.9}' --random-mm-base-items-per-request 2",
        """--random-mm-limit-mm-per-prompt '{"image": 1, "video": 1}' --salt s""",
    ]
    slow, fast = (media(*mixed, "--random-mm-video-encode-fps", rate) for rate in ("2", "8"))
    assert {tuple(sorted(url[5:10] for url in urls)) for urls in slow} == {("image", "video")}
    assert (seconds_of(max(slow[0])), seconds_of(max(fast[0]))) == (2, 0.5)


def seconds_of(video_url):
    header = decoded(video_url).split(b"mvhd")[1]
    return int.from_bytes(header[16:20], "big") / int.from_bytes(header[12:16], "big")


def test_prefix_repetition(bench):
    result = bench.dry(
        "--dataset-name prefix_repetition --num-prompts 7 --prefix-repetition-num-prefixes 3",
        "--prefix-repetition-prefix-len 6 --prefix-repetition-suffix-len 4 --prefix-repetition-output-len 2",
    )
    assert (result.lengths, result.limits) == ([10] * 7, [2] * 7)
    prefixes = [tuple(prompt.split()[:6]) for prompt in result.prompts]
    assert sorted(map(prefixes.count, set(prefixes))) == [2, 2, 3] and len(set(result.prompts)) == 7


@pytest.fixture
def sharegpt(bench):
    rows = [conversation(f"{word} b c d", some_words(5 + i)) for i, word in enumerate("pqrs")]
    rows += [conversation("short", some_words(9)), conversation("t b c d", "brief")]
    rows += [conversation(some_words(1025), some_words(9)), {"conversations": [{"value": "one turn a b"}]}]
    return bench.write("sharegpt.json", rows)


def test_sharegpt_is_filtered_shuffled_and_topped_up(bench, sharegpt):
    def firsts(*flags):
        return "".join(prompt[0] for prompt in bench.dry(*flags).prompts)

    flags = named("sharegpt", sharegpt)
    ordered = bench.dry(*flags, "--disable-shuffle")
    assert (ordered.prompts[0], ordered.limits) == ("p b c d", [5, 6, 7, 8])
    assert firsts(*flags) == firsts("--dataset", sharegpt) == "rqps"  # as random.shuffle, seed 0
    assert len(firsts(*flags, "--num-prompts 9")) == 9
    assert firsts(*flags, "--num-prompts 9 --no-oversample --disable-shuffle") == "pqrs"
    fixed = bench.dry(*flags, "--num-prompts 5 --sharegpt-output-len 2 --disable-shuffle")
    assert (fixed.prompts[4], fixed.limits) == ("t b c d", [2] * 5)


def test_the_server_counts_the_rows_when_there_is_no_tokenizer(bench):
    rows = bench.write("rows.json", [conversation("a b c d", "one, two; three: four! 1234567")])
    assert bench.run(*named("sharegpt", rows)).saved["output_lens"] == [5] * 4
    assert "lengths are estimates" in bench.dry(*named("sharegpt", rows)).err


@pytest.fixture
def custom(bench):
    rows = [{"prompt": "first one", "output_tokens": 2}, {"prompt": "second one", "output_tokens": 3}]
    return [*named("custom", bench.write("custom.jsonl", rows)), "--num-prompts 0 --disable-shuffle"]


def test_the_template_is_the_servers_and_is_applied_once(bench, custom):
    flags = [*custom, "--custom-output-len -1"]
    result = bench.run(*flags, """--chat-template-kwargs '{"enable_thinking": false}'""")
    assert [body["max_tokens"] for body in result.bodies] == [2, 3]
    assert "first one" in result.bodies[0]["prompt"] != "first one"
    asked = next(line["body"] for line in result.log if "messages" in (line["body"] or {}))
    assert asked["chat_template_kwargs"] == {"enable_thinking": False}
    assert parts_of(bench.run(*flags, CHAT).bodies[0]) == [{"type": "text", "text": "first one"}]
    for skip in ("--skip-chat-template", "--custom-skip-chat-template"):
        assert bench.run(*flags, skip).bodies[0]["prompt"] == "first one"


def test_a_templated_prompt_is_exact_on_a_server_that_adds_a_bos(bench, custom):
    assert bench.run(*custom, mock=(*FAST, "--bos")).bodies[0]["prompt"].startswith("<|user|>")
    letters = bench.letter_tokenizer()
    letters.write_text(letters.read_text().replace('"vocab": {', '"vocab": {"\\n": 95, '))
    result = bench.run(*custom, mock=(*FAST, "--bos", "--tokenizer", letters))
    assert result.bodies[0]["prompt"] == "<|user|>\nfirst one\n<|end|>\n<|assistant|>\n"


def test_a_server_without_a_template_route_is_warned_of(bench, custom, server):
    stub = server(
        lambda exchange: exchange.stream() if "prompt" in exchange.json else exchange.reply(404, {})
    )
    assert "no chat template" in bench.run(*custom, url=stub.url).err
    assert {seen.json.get("prompt") for seen in stub.requests[-2:]} == {"first one", "second one"}


def test_without_a_tokenizer_custom_still_asks_for_its_length(bench, custom):
    result = bench.run(*custom, "--skip-tokenizer-init --custom-output-len 7")
    assert (result.saved["tokenizer_id"], result.saved["output_lens"]) == (None, [7, 7])
    assert "TTFT" not in result.out and "/tokenize" not in result.paths


def test_a_bad_row_is_named(bench):
    rows = bench.write("bad.jsonl", [{"prompt": "fine"}, {"text": "misnamed"}])
    err = bench.dry(*named("custom", rows), expect=2).err
    assert "bad.jsonl:2" in err and "`prompt`" in err and "text" in err


def test_custom_image(bench, tmp_path):
    image = picture(tmp_path / "a.png")
    rows = [{"prompt": "what", "image_files": [image]}]
    rows += [{"content": [{"type": "image", "image": image}, {"type": "text", "text": "this"}]}]
    flags = [CHAT, "--num-prompts 0 --disable-shuffle --dataset-path", bench.write("images.jsonl", rows)]
    first, second = map(parts_of, bench.dry(*flags, "--dataset-name custom_mm").bodies)
    assert first[1] == second[0] == {"type": "image_url", "image_url": {"url": f"file://{image}"}}
    inlined = bench.dry(*flags, "--dataset-name custom_image --custom-ensure-client-side-data").bodies[0]
    assert decoded(parts_of(inlined)[1]["image_url"]["url"]) == (tmp_path / "a.png").read_bytes()


def test_custom_audio(bench, tmp_path):
    rows = bench.write(
        "audio.jsonl", [{"prompt": "write it down", "audio": recording(tmp_path / "a.wav", 2)}]
    )
    flags = [*named("custom_audio", rows), "--output-len 3"]
    result = bench.run(*flags, "--backend openai-audio --extra-body.temperature 0.5")
    assert result.saved["rtfx"] == pytest.approx(8 / result.saved["duration"])
    assert (result.saved["input_lens"], result.saved["output_lens"]) == ([51] * 4, [3] * 4)
    assert "RTFx (Inverse Real-Time Factor):" in result.out
    body = bench.dry(*flags, CHAT, "--enable-multimodal-chat").bodies[0]
    assert [part["type"] for part in parts_of(body)] == ["text", "input_audio"]


def test_spec_bench(bench):
    rows = [{"category": "ab"[i % 2], "turns": [f"question {i}", "again"]} for i in range(12)]
    flags = [*named("spec_bench", bench.write("spec.jsonl", rows)), "--num-prompts 0 --spec-bench-category b"]
    result = bench.dry(*flags, "--spec-bench-output-len 5")
    assert (set(result.prompts), result.limits) == ({f"question {i}" for i in range(1, 12, 2)}, [5] * 6)
    assert bench.dry(*flags, "--seed 1").prompts != result.prompts


def test_speed_bench(bench, tmp_path):
    rows = [{"category": name, "messages": [{"role": "user", "content": f"on {name}"}]} for name in "xy"]
    bench.write("speed/throughput_1k.jsonl", rows)
    result = bench.dry(
        *named("speed_bench", tmp_path / "speed"),
        "--num-prompts 0 --speed-bench-dataset-subset throughput_1k --speed-bench-category y",
        "--speed-bench-output-len 6",
    )
    assert (result.prompts, result.limits) == (["on y"], [6])


def test_sonnet(bench):
    result = bench.dry(
        *named("sonnet", ROOT / "datasets/verse.txt"),
        "--sonnet-input-len 200 --sonnet-prefix-len 100 --sonnet-output-len 7",
    )
    assert all(150 <= line["input_tokens"] <= 200 for line in result.lines) and result.limits == [7] * 4
    assert (len({prompt[:250] for prompt in result.prompts}), len(set(result.prompts))) == (1, 4)


def test_burstgpt_prompts_share_nothing(bench, tmp_path):
    (tmp_path / "burst.csv").write_text(
        "Timestamp,Model,Request tokens,Response tokens,Total tokens,Log Type\n"
        "1,GPT-4,30,5,35,API log\n2,ChatGPT,9,9,18,API log\n3,GPT-4,8,0,8,API log\n4,GPT-4,20,6,26,API log\n"
    )
    result = bench.dry(*named("burstgpt", "burst.csv"), "--num-prompts 2")
    assert sorted(zip(result.lengths, result.limits, strict=True)) == [(20, 6), (30, 5)]
    assert " ".join(result.prompts[0].split()[1:6]) not in result.prompts[1]


def test_burstgpt_lengths_leave_out_the_bos(bench, tmp_path):
    (tmp_path / "burst.csv").write_text("Model,Request tokens,Response tokens\nGPT-4,30,2\n")
    assert bench.run(*named("burstgpt", "burst.csv"), mock=(*FAST, "--bos")).saved["input_lens"] == [31] * 4


@pytest.mark.parametrize("cell", ["1.600", "1,600", "1 600", "1600.0", "1.000", "many"])
def test_burstgpt_as_a_spreadsheet_saves_it(bench, tmp_path, cell):
    (tmp_path / "burst.csv").write_text(f"Model;Request tokens;Response tokens\r\nGPT-4;3;{cell}\r\n")
    if "6" in cell:
        assert bench.dry(*named("burstgpt", "burst.csv")).limits == [1600] * 4
    else:
        err = bench.dry(*named("burstgpt", "burst.csv"), expect=2).err
        assert "burst.csv:2" in err and f'in plain digits, not "{cell}"' in err


def test_timed_trace(bench):
    rows = [{"t": 100, "i": 8, "o": 2, "h": [1, 2]}, {"t": 300, "i": 7, "o": 3, "h": [1, 3]}]
    flags = [
        *named("timed_trace", bench.write("trace.jsonl", rows)),
        "--timed-trace-label-timestamp t --timed-trace-label-input-length i --timed-trace-label-hash-ids h",
        "--timed-trace-label-output-length o --timed-trace-chunk-hash-size 4 --timed-trace-sec-multiplier 0.001",
    ]
    result = bench.run(*flags)
    first, second = (body["prompt"] for body in result.bodies)
    assert (len(first), len(second), first[:4]) == (8, 7, second[:4]) and first[4:7] != second[4:]
    assert result.saved["output_lens"] == [2, 3] and result.saved["duration"] > 0.3
    assert bench.dry(*flags, "--self-timed").times == [0, 0.2]
    assert bench.dry(*flags, "--no-self-timed").times == [0, 0]


SHARING = {
    "random": "--input-len 20 --random-prefix-len 200",
    "random-mm": f"{CHAT} --dataset-name random-mm --input-len 20 --random-prefix-len 200"
    " --random-mm-bucket-config '{(32, 32, 1): 1.0}'",
    "prefixes": "--dataset-name prefix_repetition --prefix-repetition-num-prefixes 2",
    "sonnet": f"--dataset-name sonnet --dataset-path {ROOT}/datasets/verse.txt",
    "trace": "--dataset-name timed_trace --dataset-path trace.jsonl --timed-trace-chunk-hash-size 64",
}
CACHE_WARNING = "were cached by the server"


@pytest.mark.parametrize("case", SHARING)
def test_sharing_on_purpose_gives_no_warning_of_cache_hits(bench, mock, case):
    rows = [{"timestamp": 0, "input_length": 128, "output_length": 2, "hash_ids": [9, i]} for i in range(4)]
    bench.write("trace.jsonl", rows)
    url = mock(*FAST).url
    result = bench.run(SHARING[case], "--output-len 2 --max-concurrency 1", url=url)
    counters = metrics(url)
    assert counters["prefix_cache_hits_total"] > 0.1 * counters["prefix_cache_queries_total"]
    assert CACHE_WARNING not in result.err


def test_cache_hits_beyond_the_shared_prefix_are_warned_of(bench, mock):
    flags, url = "--input-len 200 --random-prefix-len 200 --output-len 2 --seed 1", mock(*FAST).url
    assert [CACHE_WARNING in bench.run(flags, url=url).err for _ in range(2)] == [False, True]


FOUR = "one two three four"
HUB_ROWS = {
    "Aeala/ShareGPT_Vicuna_unfiltered": (conversation(FOUR, some_words(6)), 6),
    "philschmid/mt-bench": ({"turns": [FOUR, "more"]}, 256),
    "openai/gsm8k": ({"question": FOUR}, 256),
    "openai/openai_humaneval": ({"prompt": FOUR}, 256),
    "likaixin/InstructCoder": ({"input": FOUR, "instruction": "fix"}, 200),
    "vdaita/edit_5k_char": ({"code": FOUR, "change_request": "fix", "norm_distance": 0.5}, 4000),
    "zed-industries/zeta": ({"events": "typed", "input": FOUR, "output": some_words(6)}, 6),
    "AI-MO/NuminaMath-CoT": ({"problem": FOUR, "solution": some_words(6)}, 6),
    "mgoin/mlperf-inference-llama2-data": (
        {"system_prompt": "be", "question": FOUR, "output": some_words(6)},
        6,
    ),
    "lmms-lab/LLaVA-OneVision-Data": (conversation(FOUR, some_words(6), image="a.png"), 6),
    "lmarena-ai/VisionArena-Chat": ({"conversation": [[{"content": FOUR}]], "images": ["a.png"]}, 128),
    "Lin-Chen/MMStar": ({"question": FOUR + " Options: A", "image": "a.png"}, 128),
    "yale-nlp/MMVU": ({"question": FOUR, "choices": {"A": "a"}, "video": "data:video/mp4;base64,AAAA"}, 128),
}


@pytest.mark.parametrize("name", HUB_ROWS)
def test_hub_datasets_from_a_local_copy(bench, tmp_path, name):
    row, limit = HUB_ROWS[name]
    picture(tmp_path / "a.png")
    result = bench.dry(CHAT, *named("hf", bench.write("rows.jsonl", [row])), "--hf-name", name)
    assert FOUR in str(result.bodies[0]["messages"]) and result.limits == [limit] * 4
    assert ("base64" in result.out) == bool({"image", "images", "video"} & set(row))


def test_hub_rows_are_fetched_by_subset_and_split(bench, server):
    def rows_api(exchange):
        if exchange.path.startswith("/splits"):
            return exchange.reply(200, {"splits": [{"config": "socratic", "split": "train"}]})
        offset = int(exchange.path.split("offset=")[1].split("&")[0])
        rows = [{"row_idx": i, "row": {"question": f"q {i}"}} for i in range(offset, offset + 100)]
        return exchange.reply(200, {"rows": rows, "num_rows_total": 1200})

    stub = server(get=rows_api)
    env = {"HF_DATASETS_SERVER": stub.url, "HF_ENDPOINT": stub.url, "HF_HUB_OFFLINE": None}
    flags = [CHAT, *named("hf", "openai/gsm8k"), "--hf-subset socratic --hf-split train --hf-output-len 3"]
    flags += ["--num-prompts 50 --mock"]

    def last_row(*more):
        result = bench.dry(*flags, *more, env=env)
        assert result.limits == [3] * 50
        return max(int(parts_of(body)[0]["text"][2:]) for body in result.bodies)

    assert last_row() < 1000 <= last_row("--no-stream")
    assert "config=socratic" in stub.gets[-1].path and "split=train" in stub.gets[-1].path


def test_blazedit_distances(bench):
    rows = [{"code": f"code {d}", "change_request": "fix", "norm_distance": d} for d in (0.1, 0.5, 0.9)]
    prompts = bench.dry(
        *named("hf", bench.write("rows.jsonl", rows)),
        "--hf-name vdaita/edit_10k_char --blazedit-min-distance 0.2 --blazedit-max-distance 0.8",
    ).prompts
    assert len(prompts) == 4 and all("code 0.5" in prompt for prompt in prompts)


def test_speech_lengths(bench, tmp_path):
    rows = [{"audio": recording(tmp_path / f"{seconds}.wav", seconds)} for seconds in (1, 2, 3)]
    saved = bench.run(
        *named("hf", bench.write("rows.jsonl", rows)),
        "--hf-name openslr/librispeech_asr --backend openai-audio --no-oversample --output-len 2",
        "--asr-min-audio-len-sec 1.5 --asr-max-audio-len-sec 2.5",
    ).saved
    assert saved["completed"] == 1 and saved["rtfx"] == pytest.approx(2 / saved["duration"])


def test_bfcl_categories(bench, tmp_path):
    for name in ("simple", "java"):
        tool = {"name": name, "parameters": {"type": "dict", "properties": {"x": {"type": "float"}}}}
        row = {"question": [[{"role": "user", "content": "call"}]], "function": [tool]}
        bench.write(f"bfcl/BFCL_v3_{name}.json", [row])
    body = bench.dry(
        CHAT,
        *named("hf", tmp_path / "bfcl"),
        "--hf-name gorilla-llm/Berkeley-Function-Calling-Leaderboard --bfcl-categories java",
    ).bodies[0]
    parameters = {"type": "object", "properties": {"x": {"type": "number"}}}
    assert body["tools"] == [{"type": "function", "function": {"name": "java", "parameters": parameters}}]
