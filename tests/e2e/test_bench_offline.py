"""`bench latency` and `bench throughput`, over HTTP."""

import json
import re

import pytest
from bench_runs import FAST, conversation, some_words

SMALL = "--input-len 8 --output-len 3"
FEW = {"latency": "--num-iters 2 --num-iters-warmup 0", "throughput": "--num-prompts 6"}


def completions(result):
    """What came after the probe."""
    return [line for line in result.log if line["path"] == "/v1/completions"][1:]


def test_latency_times_whole_batches_of_fresh_ids(bench, tmp_path):
    result = bench.run(
        "--input-len 20 --output-len 3 --batch-size 3 --num-iters 4 --num-iters-warmup 2",
        command="latency",
        mock=("--ttft", "30ms", "--itl", "0", "--capacity", 1),
    )
    sent, saved = completions(result), result.saved
    assert len({tuple(line["body"]["prompt"]) for line in sent}) == len(sent) == 18
    assert max(line["in_flight"] for line in sent) <= 3
    body = sent[-1]["body"]
    assert [len(body["prompt"]), body["max_tokens"], body["stream"], body["ignore_eos"]] == [
        20,
        3,
        False,
        True,
    ]
    assert list(saved) == ["model_id", "avg_latency", "latencies", "percentiles", "benchlua"]
    assert len(saved["latencies"]) == 4 and min(saved["latencies"]) >= 0.09
    assert saved["avg_latency"] == pytest.approx(sum(saved["latencies"]) / 4)
    assert list(saved["percentiles"]) == ["10", "25", "50", "75", "90", "99"]
    lines = [
        f"{percent}% percentile latency: {value} seconds" for percent, value in saved["percentiles"].items()
    ]
    assert result.out.splitlines() == [f"Avg latency: {saved['avg_latency']} seconds", *lines]
    assert (tmp_path / "result1.json").read_text() == json.dumps(saved, indent=4)
    assert "HTTP" in result.err


def test_latency_profiles_one_batch(bench):
    result = bench.run(SMALL, "--batch-size 2 --num-iters-warmup 1 --profile", command="latency")
    assert result.paths[-4:] == ["/start_profile", "/v1/completions", "/v1/completions", "/stop_profile"]
    assert (result.out, result.saved) == ("", None)


def test_generation_flags(bench):
    flags = [SMALL, FEW["latency"], "--n 2 --use-beam-search --disable-detokenize --dry-run"]
    body = bench.plain(*flags, command="latency").lines[0]["body"]
    assert [body[key] for key in ("n", "use_beam_search", "detokenize", "temperature")] == [2, True, False, 1]


def test_throughput(bench):
    result = bench.run(SMALL, "--num-prompts 6 --num-warmups 2 --prefix-len 4", command="throughput")
    saved = result.saved
    assert re.fullmatch(
        rf"Throughput: {saved['requests_per_second']:.2f} requests/s, {saved['tokens_per_second']:.2f} total "
        r"tokens/s, \d+\.\d\d output tokens/s\nTotal num prompt tokens:  72\nTotal num output tokens:  18\n",
        result.out,
    )
    assert (saved["num_requests"], saved["total_num_tokens"], len(completions(result))) == (6, 90, 8)
    assert saved["tokens_per_second"] == pytest.approx(90 / saved["elapsed_time"])


@pytest.mark.parametrize("counts", [True, False])
def test_several_choices_are_all_counted_with_or_without_usage(bench, server, counts):
    reply = {"choices": [{"index": i, "text": " a b c", "finish_reason": "length"} for i in range(2)]}
    if counts:
        reply["usage"] = {"prompt_tokens": 8, "completion_tokens": 6}
    stub = server(lambda exchange: exchange.reply(200, reply))
    result = bench.run(SMALL, "--num-prompts 4 --n 2", command="throughput", url=stub.url)
    assert "went past max_tokens" not in result.err
    assert "Total num output tokens:  24\n" in result.out and "shorter than asked" not in result.err


@pytest.mark.parametrize("command", FEW)
def test_flags_that_come_from_the_engines_arguments(bench, command):
    flags = "--skip-tokenizer-init --no-skip-tokenizer-init --no-trust-remote-code --max-loras 2"
    result = bench.plain(SMALL, FEW[command], flags, "--dry-run", command=command)
    assert result.lines and "remote code" not in result.err


def test_throughput_chooses_its_dataset_and_route_as_vllm_does(bench):
    def dry(*flags):
        return bench.dry(*flags, command="throughput")

    assert dry("--input-len 9 --random-input-len 5").lengths == [5] * 4
    rows = bench.write("rows.json", [conversation("a b c d", some_words(7))])
    assert dry("--dataset-path", rows).limits == [7] * 4
    assert dry("--backend vllm-chat").lines[0]["url"].endswith("/v1/chat/completions")
    assert [dry(flag).bodies[0]["stream"] for flag in ("", "--async-engine")] == [False, True]


def test_hf_max_batch_size_is_a_cap(bench):
    result = bench.run(
        SMALL, "--num-prompts 6 --backend hf --hf-max-batch-size 2", command="throughput", mock=()
    )
    assert max(line["in_flight"] for line in result.sent) == 2


def test_an_adapter_that_the_server_has_is_named(bench):
    result = bench.run(
        SMALL, "--num-prompts 3 --lora-path sql", command="throughput", mock=(*FAST, "--lora", "sql")
    )
    assert [body["model"] for body in result.bodies] == ["sql"] * 3
    err = bench.run(SMALL, "--lora-path /other", command="throughput", expect=3).err
    assert "VLLM_ALLOW_RUNTIME_LORA_UPDATING" in err


def test_another_adapter_is_loaded_for_the_run(bench, server):
    reply = {"choices": [{"text": "a", "finish_reason": "length"}], "usage": {"completion_tokens": 1}}
    stub = server(lambda exchange: exchange.reply(200, reply))
    flags = [SMALL, "--num-prompts 4 --lora-path /adapters/a --max-loras 2 --lora-assignment round-robin"]
    bench.run(*flags, command="throughput", url=stub.url)
    loads, sent, unloads = stub.requests[:2], stub.requests[3:-2], stub.requests[-2:]
    names = [seen.json["lora_name"] for seen in loads]
    assert {(seen.path, seen.json["lora_path"]) for seen in loads} == {
        ("/v1/load_lora_adapter", "/adapters/a")
    }
    assert sorted(seen.json["model"] for seen in sent) == sorted(names * 2)
    assert sorted(seen.json["lora_name"] for seen in unloads) == names
    assert {seen.path for seen in unloads} == {"/v1/unload_lora_adapter"}


@pytest.mark.parametrize("command", FEW)
def test_one_failed_request_is_exit_1(bench, server, command):
    reply = {"choices": [{"text": "a", "finish_reason": "length"}]}
    stub = server(
        lambda exchange: exchange.reply(
            *((500, {"error": "on fire"}) if exchange.number == 3 else (200, reply))
        )
    )
    result = bench.run(SMALL, FEW[command], command=command, url=stub.url, expect=1)
    assert (result.out, result.saved) == ("", None) and "on fire" in result.err


@pytest.mark.parametrize(
    ("command", "names"),
    [("latency", ["latency"]), ("throughput", ["requests_per_second", "tokens_per_second"])],
)
def test_the_pytorch_format(bench, tmp_path, command, names):
    bench.run(SMALL, FEW[command], command=command, env={"SAVE_TO_PYTORCH_BENCHMARK_FORMAT": "1"})
    records = json.loads((tmp_path / "result1.pytorch.json").read_text())
    assert [record["metric"]["name"] for record in records] == names
