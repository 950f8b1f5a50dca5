"""Ollama and `transformers serve`. They take minutes to install, so BENCHLUA_ALL_SERVERS=1 asks for them."""

import os
import subprocess

import pytest
from exchanges import measure
from harness import read_records
from servers import free_port, script, serving

pytestmark = pytest.mark.skipif(
    not os.environ.get("BENCHLUA_ALL_SERVERS"), reason="needs BENCHLUA_ALL_SERVERS=1"
)

ITEM = {
    "prompt": "Go on counting: one two three four five six seven eight nine ten",
    "max_tokens": 8,
    "temperature": 0,
}
TRANSFORMERS = [
    "python=3.12",
    "pytorch=*=cpu*",
    "transformers",
    "accelerate",
    "fastapi",
    "uvicorn",
    "openai",
    "rich",
    "pillow",
    "requests",
]


@pytest.fixture(scope="module")
def ollama(model, tmp_path_factory):
    home, address = tmp_path_factory.mktemp("ollama"), f"127.0.0.1:{free_port()}"
    program = script("conda-env", "ollama", "ollama=*=cpu*") / "bin/ollama"
    env = {"HOME": str(home), "OLLAMA_HOST": address, "OLLAMA_NO_CLOUD": "1"}
    (home / "Modelfile").write_text(f"FROM {model.gguf}\nPARAMETER num_thread 1\n")
    with serving([program, "serve"], f"http://{address}", home / "log", env):
        subprocess.run([program, "create", "small"], cwd=home, env=env, check=True, capture_output=True)
        yield {"url": f"http://{address}"}


@pytest.fixture(scope="module")
def transformers(model, tmp_path_factory):
    program, port = script("conda-env", "transformers", *TRANSFORMERS) / "bin/transformers", free_port()
    command = [
        program,
        "serve",
        "--host",
        "127.0.0.1",
        "--port",
        port,
        "--device",
        "cpu",
        "--dtype",
        "float32",
    ]
    url, env = f"http://127.0.0.1:{port}", {"HF_HUB_OFFLINE": "1", "OMP_NUM_THREADS": "1"}
    with serving(command, url + "/health", tmp_path_factory.mktemp("transformers") / "log", env):
        yield {"url": url, "model": str(model.folder)}


@pytest.mark.parametrize(
    ("name", "backend", "options"),
    [
        ("ollama", "ollama", {}),
        ("ollama", "ollama", {"api": "generate"}),
        ("ollama", "openai-chat", {}),
        ("ollama", "openai", {}),
        ("ollama", "openai-responses", {}),
        ("ollama", "anthropic", {}),
        ("transformers", "openai-chat", {}),
        ("transformers", "openai-responses", {}),
    ],
)
def test_a_stream_and_a_whole_reply_say_the_same(benchlua, request, tmp_path, name, backend, options):
    target = {"backend": backend, "options": options, **request.getfixturevalue(name)}
    streamed, whole = (measure(benchlua, tmp_path, items=[ITEM], stream=s, **target) for s in (True, False))
    for field in ("text", "input_tokens", "output_tokens"):
        assert streamed.reply[field] == whole.reply[field]
    assert (streamed.record["token_source"], streamed.record["output_tokens"]) == ("server", 8)
    assert streamed.record["itl_ms"] and whole.record["ttft_ms"] is None


@pytest.mark.parametrize(("name", "backend"), [("ollama", "ollama"), ("transformers", "openai-chat")])
def test_asked_lengths_are_the_servers(benchlua, model, request, scenario, tmp_path, name, backend):
    flags = [word for key, value in request.getfixturevalue(name).items() for word in (f"--{key}", value)]
    path = scenario("""return bl.scenario({ load = { concurrency = 1, requests = 3 },
      dataset = bl.datasets.random({ input_tokens = 100, output_tokens = 4, ignore_eos = false }) })""")
    benchlua("run", path, *flags, "--backend", backend, "--tokenizer", model.tokenizer, "--out", "out")
    assert [record["input_tokens"] for record in read_records(tmp_path / "out")] == [100] * 3


def test_times_agree_with_ollamas_own(benchlua, ollama, tmp_path):
    run = measure(benchlua, tmp_path, items=[{**ITEM, "max_tokens": 24}], backend="ollama", **ollama)
    told = run.reply["state"]["last"]
    print(f"e2el {run.record['e2el_ms']} ms, total_duration {told['total_duration'] / 1e6} ms")
    assert run.record["ttft_ms"] >= told["prompt_eval_duration"] / 1e6
    assert run.record["e2el_ms"] == pytest.approx(told["total_duration"] / 1e6, rel=0.25)
