"""How to give each client the same closed loop, and where to find what it then reports."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rig.referee import Referee

SCENARIO = Path(__file__).resolve().parent.parent / "load.lua"
INPUT_TOKENS = 32


@dataclass
class Load:
    referee: Referee
    streams: int
    requests: int
    tokens: int
    tokenizer: Path | None = None


@dataclass
class Reported:
    ok: int
    ttft_median_ms: float
    ttft_mean_ms: float  # with the time to connect, which the peers cannot leave out
    itl_p99_ms: float | None
    valid: bool | None = None


@dataclass
class Client:
    name: str
    command: Callable[[Load], list[object]]
    read: Callable[[Path], Reported] | None = None
    burns_cpu: bool = False  # on purpose, so that its CPU says nothing
    speaks_tls: bool = True


def flags(**values: object) -> list[object]:
    return [word for name, value in values.items() for word in ("--" + name.replace("_", "-"), value)]


def read_json(path: Path) -> Any:
    return json.loads(path.read_text())


def benchlua_command(program: Path, referee: Referee, *more: object) -> list[object]:
    return [program, "run", SCENARIO, "--url", referee.url, "--out", "run", "--quiet", *more]


def benchlua(program: Path, name: str = "benchlua", *more: object, prefix: tuple[str, ...] = ()) -> Client:
    def command(load: Load) -> list[object]:
        sizes = flags(concurrency=load.streams, requests=load.requests, param=f"output={load.tokens}")
        return [*prefix, *benchlua_command(program, load.referee, *sizes, *more)]

    def read(folder: Path) -> Reported:
        summary = read_json(folder / "run/summary.json")
        ttft, itl = summary["metrics"]["ttft_ms"], summary["metrics"]["itl_ms"]
        ok, valid = summary["requests"]["ok"], summary["verdict"]["valid"]
        connect_ms = (summary["metrics"]["connect_ms"] or {"sum": 0})["sum"] / ok
        return Reported(ok, ttft["p50"], ttft["mean"] + connect_ms, itl and itl["p99"], valid)

    return Client(name, command, read)


def floor(plain: Path, over_tls: Path) -> Client:
    def command(load: Load) -> list[object]:
        program = over_tls if load.referee.tls_port else plain
        return [program, load.referee.tls_port or load.referee.port, load.streams, load.requests, load.tokens]

    return Client("floor", command)


def like_vllm(name: str, *program: object) -> Client:
    def command(load: Load) -> list[object]:
        return [
            *program,
            *flags(backend="openai", base_url=load.referee.url, model="m", tokenizer=load.tokenizer),
            *flags(dataset_name="random", random_input_len=INPUT_TOKENS, random_output_len=load.tokens),
            *flags(max_concurrency=load.streams, num_prompts=load.requests, result_filename="result.json"),
            *("--save-result", "--disable-tqdm", "--ignore-eos"),
            *(["--insecure"] if load.referee.tls_port else []),
        ]

    def read(folder: Path) -> Reported:
        result = read_json(folder / "result.json")
        return Reported(
            result["completed"], result["median_ttft_ms"], result["mean_ttft_ms"], result["p99_itl_ms"]
        )

    return Client(name, command, read)


def aiperf(program: Path) -> Client:
    def command(load: Load) -> list[object]:
        return [
            *(program, "profile", "--streaming", "--use-server-token-count"),
            *("--no-gpu-telemetry", "--no-server-metrics"),
            *flags(model="m", tokenizer=load.tokenizer, url=load.referee.url, endpoint_type="completions"),
            *flags(isl=INPUT_TOKENS, osl=load.tokens, concurrency=load.streams, request_count=load.requests),
            *flags(ui_type="none", artifact_dir="result"),
        ]

    def read(folder: Path) -> Reported:
        result = read_json(folder / "result/profile_export_aiperf.json")
        ttft, gaps = result["time_to_first_token"], result.get("inter_chunk_latency") or {}
        return Reported(int(result["request_count"]["avg"]), ttft["p50"], ttft["avg"], gaps.get("p99"))

    return Client("AIPerf", command, read, speaks_tls=False)


def guidellm(program: Path) -> Client:
    def command(load: Load) -> list[object]:
        return [
            *(program, "run", "--disable-console"),
            *flags(
                backend=f"kind=openai_http,target={load.referee.url},model=m,request_format=/v1/completions",
                profile=f"kind=concurrent,streams={load.streams}",
                constraint=f"kind=max_requests,count={load.requests}",
                tokenizer=f"kind=huggingface_auto,model={load.tokenizer}",
                data=f"kind=synthetic_text,prompt_tokens={INPUT_TOKENS},output_tokens={load.tokens}",
                output="kind=json,path=result.json",
            ),
        ]

    def read(folder: Path) -> Reported:
        """It reports each request's mean gap, and not the gaps themselves."""
        ttft = read_json(folder / "result.json")["benchmarks"][0]["metrics"]["time_to_first_token_ms"][
            "successful"
        ]
        return Reported(ttft["count"], ttft["median"], ttft["mean"], None)

    return Client("GuideLLM", command, read, speaks_tls=False)
