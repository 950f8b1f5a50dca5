#!/usr/bin/env python3
"""Loading and encoding on one thread, against PyPI's `tokenizers`.

Run it with a Python that has that package. Each trial is a fresh process, times are CPU seconds, and the
best trial counts. Both sides compute the ids of each text and hand back how many there are.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import tokenizers
from rig.tables import print_table

HERE = Path(__file__).resolve().parent
PART_CHARACTERS = 4000


def strings_in(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, (list, dict)):
        for member in value.values() if isinstance(value, dict) else value:
            yield from strings_in(member)


def read_texts(path: Path) -> list[str]:
    """The prose in a JSON or JSON Lines file, or any other file in parts."""
    text = path.read_text()
    if path.suffix not in (".json", ".jsonl"):
        return [text[at : at + PART_CHARACTERS] for at in range(0, len(text), PART_CHARACTERS)]
    documents = [text] if path.suffix == ".json" else text.strip().split("\n")
    return [string for string in strings_in([json.loads(line) for line in documents]) if " " in string]


def measure_library(path: str, texts_path: str) -> dict[str, float]:
    texts = json.loads(Path(texts_path).read_text())
    if hasattr(tokenizers, "set_max_threads"):
        tokenizers.set_max_threads(1)
    start = time.process_time()
    tokenizer = tokenizers.Tokenizer.from_file(path)
    if hasattr(tokenizer, "compile"):  # since 1.0
        tokenizer = tokenizer.compile()
    result = {"load_s": time.process_time() - start}
    for name in ("encode_s", "again_s"):
        start = time.process_time()
        result["tokens"] = sum(len(tokenizer.encode(text, add_special_tokens=False)) for text in texts)
        result[name] = time.process_time() - start
    return result


def best_of(trials: int, commands: list[list[str]]) -> list[dict[str, float]]:
    """The sides take turns, so that a busy spell costs both."""
    environment = {**os.environ, "RAYON_NUM_THREADS": "1", "TOKENIZERS_PARALLELISM": "false"}
    rounds = [
        [json.loads(subprocess.check_output(c, env=environment)) for c in commands] for _ in range(trials)
    ]
    return [{key: min(run[key] for run in runs) for key in runs[0]} for runs in zip(*rounds, strict=True)]


def compare(name: str, path: str, texts_path: str, options: argparse.Namespace) -> list[str]:
    ours, theirs = best_of(
        options.trials,
        [
            [options.lua_host, str(HERE / "tokenizer.lua"), path, texts_path],
            [sys.executable, __file__, "--library", path, texts_path],
        ],
    )
    if ours["tokens"] != theirs["tokens"]:
        sys.exit(f"{name}: {ours['tokens']} tokens here, but {theirs['tokens']} from the library")
    times = [
        f"{ours[key] * 1e3:.1f} / {theirs[key] * 1e3:.1f} ({theirs[key] / ours[key]:.1f}x)"
        for key in ("load_s", "encode_s", "again_s")
    ]
    return [name, *times, f"{1 / ours['prompt_s']:,.0f}"]


def main() -> None:
    if sys.argv[1:2] == ["--library"]:
        print(json.dumps(measure_library(*sys.argv[2:])))
        return
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tokenizers", nargs="+", metavar="NAME=TOKENIZER_JSON")
    parser.add_argument("--text", type=Path, action="append", required=True, help="a file; may be repeated")
    parser.add_argument("--trials", type=int, default=3)
    parser.add_argument(
        "--lua-host", default=str(HERE.parent / "build/tests/lua-host"), help="built by scripts/test"
    )
    options = parser.parse_args()
    texts = [text for path in options.text for text in read_texts(path)]
    with tempfile.NamedTemporaryFile("w", suffix=".json") as file:
        json.dump(texts, file)
        file.flush()
        named = (entry.rpartition("=") for entry in options.tokenizers)
        rows = [compare(name or path, path, file.name, options) for name, _, path in named]
    megabytes = sum(len(text.encode()) for text in texts) / 1e6
    print_table(
        f"CPU ms, benchlua / tokenizers {tokenizers.__version__}, on {len(texts):,} texts ({megabytes:.1f} MB)",
        ["tokenizer", "load", "encode", "encode the same again", "700-token prompts/s"],
        rows,
    )


if __name__ == "__main__":
    main()
