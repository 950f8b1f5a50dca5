"""Stored results of known figures, made without a clock."""

import json
import shutil


def write_records(folder, count, slowness=1):
    """Replaces a run's records by made-up ones, 250 a second."""
    end = {"type": "end", "at_s": count / 250, "complete": True}
    (folder / "events.jsonl").write_text(json.dumps(end) + "\n")
    with (folder / "requests.jsonl").open("w") as file:
        for i in range(count):
            at, ttft, gap = i / 250, (20 + i * 7919 % 997 / 5) * slowness, 5 + i % 13
            file.write(
                f'{{"index":{i + 1},"phase":"measure","ok":true,"status":200,"pacing":"schedule","due_s":{at},'
                f'"sent_s":{at},"end_s":{at + (ttft + gap) / 1000:.6f},"ttft_ms":{ttft:.3f},"e2el_ms":{ttft + gap:.3f},'
                f'"itl_ms":[{gap}],"input_tokens":{50 + i % 900},"output_tokens":2,"tags":{{}}}}\n'
            )


def write_runs(benchlua, parent, slowness):
    """A run's folder for each name, a day apart, whose times to the first token are so many times the usual."""
    model = parent / ".model"
    benchlua("run", "--mock", "--input", 4, "--output", 2, "--requests", 1, "--out", model)
    run = json.loads((model / "run.json").read_text())
    for day, (name, factor) in enumerate(slowness.items(), 1):
        (parent / name).mkdir()
        (parent / name / "run.json").write_text(
            json.dumps({**run, "started_at": f"2026-03-{day:02}T02:00:00Z"})
        )
        write_records(parent / name, 2000, factor)
    shutil.rmtree(model)


def vllm_result(ttft_ms):
    """The fields that `vllm bench serve --save-result` writes."""
    result = {"date": "20260301-020000", "model_id": "m", "num_prompts": 100, "request_rate": "inf"}
    result |= {"max_concurrency": 8, "duration": 10.0, "completed": 100, "failed": 0, "request_goodput": None}
    result |= {"total_input_tokens": 50000, "total_output_tokens": 200, "request_throughput": 10.0}
    result |= {"output_throughput": 20.0, "total_token_throughput": 5020.0}
    for name, value in (("ttft", ttft_ms), ("tpot", 11), ("itl", 11)):
        result |= {f"{stat}_{name}_ms": value for stat in ("mean", "median", "p99")}
    return result
