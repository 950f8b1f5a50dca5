"""vLLM's command-line syntax, the help, and what is refused before anything is sent."""

import re
from pathlib import Path

import pytest

COMMANDS = ["serve", "latency", "throughput"]


def flags_in_help(bench, command):
    return set(re.findall(r"^ +(--[a-z][\w-]*)", bench.plain("--help", command=command).out, re.M))


def test_bench_lists_its_commands(benchlua):
    assert all(command in benchlua("bench", "--help").out for command in COMMANDS)
    assert "Usage: benchlua bench" in benchlua("bench", expect=2).err
    assert "did you mean `serve`" in benchlua("bench", "serv", expect=2).err
    assert "bench serve --model" in benchlua("bench", "--model=x", expect=2).err


def test_each_command_has_its_own_grouped_help(bench):
    serve, latency = (bench.plain("--help", command=command).out for command in COMMANDS[:2])
    assert all(f"\n{group}:\n" in serve for group in ("Server", "Load", "Results", "Dataset random"))
    assert "--batch-size" in latency and "--request-rate" not in latency
    narrowed = bench.plain("--help=ramp").out
    assert "--ramp-up-strategy" in narrowed and "--goodput" not in narrowed


@pytest.mark.parametrize("command", COMMANDS)
def test_no_flag_is_without_a_test(bench, command):
    tests = "".join(path.read_text() for path in Path(__file__).parent.glob("*bench_*.py"))
    flags = flags_in_help(bench, command)
    assert len(flags) > 25
    assert flags - set(re.findall(r"--[a-z][\w-]*", tests)) == set()


def test_spellings(bench):
    result = bench.dry("--num_prompts=9 --num-prompts 2 --random-in 5 --random_output_len=7")
    assert (result.lengths, result.limits) == ([5, 5], [7, 7])


def test_dotted_keys_build_a_json_flag(bench):
    body = bench.dry(
        "--extra-body.a.b 1 --extra-body.a.c_d text --extra-body.e+ x,y --extra-body.f null"
    ).bodies[0]
    assert (body["a"], body["e"], body["f"]) == ({"b": 1, "c_d": "text"}, ["x", "y"], None)


CONFIG = """# a comment
random-input-len: 6
random_output_len: 3  # another
lora-modules: [a]
extra-body:
  top_k: 5
  stop:
    - "x: y"
save-result: false
"""


@pytest.mark.parametrize(("start", "end"), [("", "\n"), ("\ufeff", "\r\n"), ("", "\r")])
def test_config_file_and_the_command_line_wins(bench, tmp_path, start, end):
    (tmp_path / "flags.yaml").write_bytes((start + CONFIG.replace("\n", end)).encode())
    result = bench.dry("--random-output-len 9 --config flags.yaml")
    body = result.bodies[0]
    assert (result.lengths[0], body["max_tokens"], body["model"]) == (6, 9, "a")
    assert (body["top_k"], body["stop"]) == (5, ["x: y"])


@pytest.mark.parametrize(
    ("saved", "words"),
    [
        (b"model: m\nlabel: *anchor\n", "flags.yaml:2: anchors"),
        (b"header:\n\t- a=b\n", "flags.yaml:2: YAML needs plain spaces"),
        (b"model: m\n  port: 1\n", "flags.yaml:2: mapping values are not allowed"),
        (b"# nothing\n", "sets nothing"),
    ],
)
def test_a_config_that_cannot_be_read_is_refused(bench, tmp_path, saved, words):
    (tmp_path / "flags.yaml").write_bytes(saved)
    assert words in bench.dry("--config flags.yaml", expect=2).err


def test_flags_that_do_nothing_say_so(bench):
    err = bench.dry("--tokenizer-mode mistral --trust-remote-code").err
    assert "--tokenizer-mode does nothing" in err and "--trust-remote-code does nothing" in err
    err = bench.dry("-tp 2 --dtype half --no-enable-prefix-caching -cc.mode=3", command="throughput").err
    assert "engine flags do nothing" in err and "-tp, --dtype, --no-enable-prefix-caching, -cc" in err


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--num-promts 3", "did you mean --num-prompts"),
        ("--ramp 3", "ambiguous"),
        ("--dtype half", "unknown flag --dtype"),
        ("--port x", "a whole number"),
        ("--port", "needs a value"),
        ("--model a b", "takes one value"),
        ("--ignore-eos true", "takes no value"),
        ("--request-rate 0", "more than 0"),
        ("--request-rate nan", "a number"),
        ("--max-concurrency 0", "at least 1"),
        ("--backend vlm", "one of"),
        ("--extra-body '[1]'", "a JSON object"),
        ("--goodput itl:5", "ttft:MS"),
        ("--percentile-metrics ttft,e2e", "e2el"),
        ("--metric-percentiles 101", "0 to 100"),
        ("--metadata duration=3", "a key of the result"),
        ("--metadata novalue", "KEY=VALUE"),
        ("--ramp-up-strategy linear", "--ramp-up-start-rps"),
        ("--ramp-up-strategy linear --request-rate 3", "remove --request-rate"),
        ("--ramp-up-strategy exponential --ramp-up-start-rps 0 --ramp-up-end-rps 2", "cannot rise from 0"),
        ("--self-timed", "timed_trace"),
        ("--dataset-path x.json", "reads no file"),
        ("--dataset-name sharegpt", "needs --dataset-path"),
        ("--dataset-name sharegpt --dataset-path missing.json", "missing.json"),
        ("--dataset-name random-mm", "openai-chat"),
        ("--dataset-name hf --dataset-path no/rules", "--hf-name"),
        ("--skip-tokenizer-init", "needs a tokenizer"),
        ("--backend tgi --top-p 0.5", "OpenAI-compatible"),
        ("--random-range-ratio 2", "below 1"),
        ("--tokenizer ./nowhere", "no such file"),
        ("--mock-option ttft=1", "needs --mock"),
    ],
)
def test_bad_input_is_refused_before_any_request(bench, server, flags, words):
    stub = server()
    result = bench.plain("--base-url", stub.url, flags, expect=2)
    assert words in result.err and "traceback" not in result.err
    assert (result.out, stub.requests) == ("", [])


def test_a_bad_header_is_not_repeated(bench):
    assert "made-up-key" not in bench.plain("--header 'Authorization: made-up-key'", expect=2).err
