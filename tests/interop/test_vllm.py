"""The real `vllm bench` and ours, with the same arguments on one mock. docs/vllm.md explains each allowance."""

import json
import re
import shutil
import subprocess
import wave
from itertools import pairwise
from pathlib import Path
from types import SimpleNamespace

import pytest
from bench_runs import conversation, words
from harness import ROOT, clean_environment, read_lines
from PIL import Image
from servers import script
from test_tokenizer import hub_file

# These share one vLLM process, which takes long to start.
pytestmark = pytest.mark.xdist_group("vllm")

# The mock's own, so that vLLM applies locally what we get from the server. Jinja drops a bare last newline.
TEMPLATE = (
    "{% for m in messages %}<|{{ m.role }}|>\n{{ m.content }}\n<|end|>\n{% endfor %}<|assistant|>{{ '\\n' }}"
)
BOS = "<|endoftext|>"
# Lines that only one of the two prints.
ONLY_THEIRS = ("Skipping endpoint ready check.",)
ONLY_OURS = ("Initial test run completed.",)


@pytest.fixture(scope="module")
def environment():
    return script("vllm-server", "--environment")


@pytest.fixture(scope="module")
def vllm(environment, tmp_path_factory):
    """Runs vLLM's command line in a folder, and returns what it printed."""
    command = [environment / "bin/python", Path(__file__).with_name("vllm_driver.py")]
    env = clean_environment(tmp_path_factory.mktemp("vllm"), {"VLLM_NO_USAGE_STATS": 1, "COLUMNS": 200})
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=env
    ) as driver:

        def run(folder, *argv):
            print(
                json.dumps({"argv": list(map(str, argv)), "cwd": str(folder)}), file=driver.stdin, flush=True
            )
            code, out = driver.stdout.readline(), (folder / "vllm.log").read_text()
            assert code == "0\n", out[-4000:]
            return out

        yield run


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """GPT-2's tokenizer, made to add a BOS as most do, in a folder that both tools can load."""
    folder = tmp_path_factory.mktemp("model")
    tokenizer = json.loads(hub_file("gpt2", "tokenizer.json").read_text())
    first, second = ({"Sequence": {"id": name, "type_id": 0}} for name in "AB")
    start = {"SpecialToken": {"id": BOS, "type_id": 0}}
    tokenizer["post_processor"] = {
        "type": "TemplateProcessing",
        "single": [start, first],
        "pair": [start, first, second],
        "special_tokens": {BOS: {"id": BOS, "ids": [50256], "tokens": [BOS]}},
    }
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    config = {"tokenizer_class": "PreTrainedTokenizerFast", "bos_token": BOS, "chat_template": TEMPLATE}
    (folder / "tokenizer_config.json").write_text(json.dumps(config))
    return folder


@pytest.fixture
def data(bench, tmp_path):
    """Small files for each dataset, under the names that CASES use."""
    lines = (ROOT / "datasets/verse.txt").read_text().splitlines()
    texts = [" ".join(lines[i : i + 1 + i % 4]) for i in range(40)]
    bench.write("sharegpt.json", [conversation(a, b) for a, b in pairwise([*texts, "Hi", "No"])])
    bench.write(
        "custom.jsonl", [{"prompt": text, "output_tokens": 2 + i} for i, text in enumerate(texts[:5])]
    )
    bench.write("spec.jsonl", [{"turns": [text], "category": "ab"[i % 2]} for i, text in enumerate(texts)])
    bench.write("speed/qualitative.jsonl", [{"messages": [{"content": t}], "category": "a"} for t in texts])
    rows = "".join(f"{i},{'GPT-4' if i % 3 else 'ChatGPT'},{20 + i},{i % 7},0,API log\n" for i in range(40))
    (tmp_path / "burst.csv").write_text(
        "Timestamp,Model,Request tokens,Response tokens,Total tokens,Log Type\n" + rows
    )
    trace = [
        {"timestamp": i / 20, "input_length": 30, "output_length": 3 + i, "hash_ids": [0, i]}
        for i in range(1, 9)
    ]
    bench.write("trace.jsonl", trace)
    Image.new("RGB", (8, 8)).save(tmp_path / "a.png")
    bench.write(
        "images.jsonl", [{"prompt": text, "image_files": [str(tmp_path / "a.png")]} for text in texts]
    )
    with wave.open(str(tmp_path / "a.wav"), "wb") as file:
        file.setparams((1, 2, 16000, 0, "NONE", ""))
        file.writeframes(b"\0\0" * 16000)
    bench.write("audio.jsonl", [{"prompt": text, "audio": str(tmp_path / "a.wav")} for text in texts])


@pytest.fixture
def both(vllm, bench, mock, model, tmp_path):
    """Runs `bench serve` of each tool; gives theirs and ours, each with `out`, `saved`, `name` and `sent`."""

    def run(flags, *mock_flags):
        log = tmp_path / "log.jsonl"
        url = mock("--log", log, "--tokenizer", model / "tokenizer.json", "--bos", *mock_flags).url
        argv = ["bench", "serve", "--base-url", url, "--model", model, "--served-model-name", "mock"]
        argv += words(
            ["--num-prompts 8 --request-id-prefix r- --save-result --save-detailed --result-dir out", flags]
        )
        results = []
        for tool in (lambda: vllm(tmp_path, *argv), lambda: bench.benchlua(*argv).out):
            seen, out = len(read_lines(log)), tool()
            lines = read_lines(log)[seen:]
            sent = [line for line in lines if "x-request-id" in line["headers"]]
            sent.sort(key=lambda line: int(line["headers"]["x-request-id"][2:]))
            if "prefix_repetition" in argv and not results:  # vLLM gives these no id
                sent = [line for line in lines if line["path"] == "/v1/completions"]
            (path,) = (tmp_path / "out").iterdir()
            saved = json.loads(path.read_text())
            results.append(
                SimpleNamespace(out=out, sent=sent, saved=saved, name=re.sub(r"\d{8}-\d{6}", "", path.name))
            )
            shutil.rmtree(tmp_path / "out")
        return results

    return run


def shape(value):
    """A JSON value without its made-up content."""
    if isinstance(value, dict):
        return {key: value[key] if key in ("model", "type", "role") else shape(value[key]) for key in value}
    if isinstance(value, list):
        return [int if type(member) is int else shape(member) for member in value]
    return str if isinstance(value, str) else value


def labels(out):
    lines = out[out.index("Starting initial single prompt test run...") :].splitlines()
    ours_too = [
        line for line in lines if line not in ONLY_THEIRS + ONLY_OURS and not line.startswith("tip: ")
    ]
    return [re.sub(r"(?<=  )[\d.]+ *$", lambda match: "#" * len(match[0]), line) for line in ours_too]


SMALL = "--input-len 40 --output-len 5"
CHAT = "--backend openai-chat --endpoint /v1/chat/completions"
EMBEDDINGS = "--endpoint /v1/embeddings --input-len 40 --backend openai-embeddings"
ALL_BLOCKS = "--percentile-metrics ttft,tpot,itl,e2el,client_queue_time,e2el_including_client_queue"
# Those whose prompts come from a file: their bodies must be equal, and not only alike.
FROM_FILES = {
    "sharegpt": "--dataset-name sharegpt --dataset-path sharegpt.json --seed 5",
    "sharegpt-repeated": "--dataset-name sharegpt --dataset-path sharegpt.json --num-prompts 50 --output-len 2",
    "sharegpt-chat": f"{CHAT} --dataset-name sharegpt --dataset-path sharegpt.json --disable-shuffle",
    "custom": "--dataset-name custom --dataset-path custom.jsonl --custom-output-len -1",
    "custom-untokenized": "--dataset-name custom --dataset-path custom.jsonl --skip-tokenizer-init --output-len 1",
    "custom-image": f"{CHAT} --dataset-name custom_image --dataset-path images.jsonl --output-len 3",
    "spec-bench": "--dataset-name spec_bench --dataset-path spec.jsonl --spec-bench-category a --output-len 3",
    "speed-bench": "--dataset-name speed_bench --dataset-path speed --speed-bench-output-len 3",
}
CASES = {
    "random": f"{SMALL} --random-range-ratio 0.5 --random-prefix-len 7 --seed 3",
    "everything": f"{SMALL} --request-rate 50 --burstiness 0.5 --max-concurrency 2 --num-warmups 2 --profile"
    f" {ALL_BLOCKS} --metric-percentiles 50,99.9 --goodput ttft:900 --metadata a=b --label mine --logprobs 2"
    " --temperature 0.5 --top-k 3 --extra-body.a.b 1 --lora-modules x y z --probe-request-rate 20",
    "ramp": f"{SMALL} --ramp-up-strategy exponential --ramp-up-start-rps 20 --ramp-up-end-rps 40 --backend vllm",
    "chat": f"{CHAT} {SMALL}",
    "responses": f"--backend openai-responses --endpoint /v1/responses {SMALL}",
    "embeddings": f"{EMBEDDINGS} --random-batch-size 3",
    "rerank": "--backend vllm-rerank --endpoint /v1/rerank --dataset-name random-rerank --random-batch-size 4",
    "random-mm": f"{CHAT} {SMALL} --dataset-name random-mm --random-mm-bucket-config '{{(32, 32, 1): 1.0}}'",
    "prefixes": "--dataset-name prefix_repetition --prefix-repetition-num-prefixes 2 --output-len 3",
    "burstgpt": "--dataset-name burstgpt --dataset-path burst.csv --seed 2",
    "trace": "--dataset-name timed_trace --dataset-path trace.jsonl",
    "audio": "--backend openai-audio --endpoint /v1/audio/transcriptions --dataset-name custom_audio"
    " --dataset-path audio.jsonl --output-len 3",
    **FROM_FILES,
}
COUNTS = [
    "backend",
    "label",
    "model_id",
    "tokenizer_id",
    "num_prompts",
    "request_rate",
    "burstiness",
    "max_concurrency",
    "completed",
    "failed",
    "total_input_tokens",
    "total_output_tokens",
    "total_input_sequences",
    "input_lens",
    "output_lens",
    "spec_decode_num_drafts",
    "spec_decode_accepted_tokens",
    "spec_decode_per_position_acceptance_rates",
]


@pytest.mark.parametrize("case", CASES)
@pytest.mark.usefixtures("data")
def test_the_same_arguments_give_the_same_requests_and_output(both, case):
    theirs, ours = both(CASES[case] + " --disable-tqdm", "--itl", "1ms", "--spec-decode")
    assert theirs.saved["completed"] > 0
    view = (lambda body: body) if case in FROM_FILES else shape
    assert [(line["path"], view(line["body"])) for line in ours.sent] == [
        (line["path"], view(line["body"])) for line in theirs.sent
    ]
    assert labels(ours.out) == labels(theirs.out)
    assert (ours.name, list(ours.saved)) == (theirs.name, [*theirs.saved, "benchlua"])
    assert {key: type(ours.saved[key]) for key in theirs.saved} == {
        k: type(v) for k, v in theirs.saved.items()
    }
    expected = {key: theirs.saved.get(key) for key in COUNTS}
    if case == "burstgpt":
        # vLLM decodes the lowest ids, which are one character each, and the server merges those into fewer
        # tokens. So its prompt's characters give the row's length, which ours must have, after the BOS.
        lengths = [1 + len(line["body"]["prompt"]) for line in theirs.sent]
        expected |= {"input_lens": lengths, "total_input_tokens": sum(lengths)}
    assert {key: ours.saved.get(key) for key in COUNTS} == expected


def test_at_light_load_the_schedule_and_the_latencies_agree(both):
    flags = "--num-prompts 40 --input-len 100 --output-len 10 --request-rate 4 --seed 1 --disable-tqdm"
    theirs, ours = both(
        flags + " --percentile-metrics ttft,tpot,itl,e2el", "--ttft", "100ms", "--itl", "20ms"
    )
    for key in (
        f"{word}_{name}_ms" for word in ("mean", "median") for name in ("ttft", "tpot", "itl", "e2el")
    ):
        print(f"{key}: vLLM {theirs.saved[key]:.2f}, benchlua {ours.saved[key]:.2f}")
        assert ours.saved[key] == pytest.approx(theirs.saved[key], rel=0.05, abs=3), key
    assert ours.saved["duration"] == pytest.approx(theirs.saved["duration"], rel=0.01)
    before_last = [[run.sent[-1]["at_s"] - line["at_s"] for line in run.sent] for run in (ours, theirs)]
    assert before_last[0] == pytest.approx(before_last[1], abs=0.05)


def options_in(help_text):
    """Each flag of a --help, with the choices that it lists."""
    options = {}
    for line in re.findall(r"^  (-{1,2}[A-Za-z].*?)(?:  .*)?$", help_text, re.M):
        choices = re.search(r"\{(.*?)\}", line)
        for flag in re.findall(r"(?:^|, )(--?[A-Za-z][\w-]*)", line):
            options[flag] = choices[1].split(",") if choices else []
    return options


@pytest.mark.parametrize("command", ["serve", "latency", "throughput"])
def test_every_flag_of_its_help_is_accepted(vllm, bench, tmp_path, command):
    options = options_in(vllm(tmp_path, "bench", command, "--help=all"))
    assert len(options) > 80
    own, refused = bench.plain("--help", command=command).out, []
    for flag, choices in options.items():
        # A flag that nobody has comes last, so the parser's first complaint shows how far it got.
        for value in choices if f"{flag} " in own and choices else [""]:
            err = bench.plain(flag, value, "--no-such-flag", command=command, expect=(0, 2)).err
            if (
                f"unknown flag {flag}" in err.replace("--no-such-flag", "")
                or "ambiguous" in err
                or "one of" in err
            ):
                refused.append(f"{flag} {value}")
    assert refused == []
