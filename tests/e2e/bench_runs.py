"""Runs the `bench` commands against a mock that logs what it gets."""

import json
import shlex
from pathlib import Path

from harness import read_lines, strict_json

FAST = ("--ttft", "1ms", "--itl", "0")


def words(flags):
    """A command line as a shell would split it; anything but a string is one word."""
    return [word for flag in flags for word in (shlex.split(flag) if isinstance(flag, str) else [flag])]


class Bench:
    def __init__(self, benchlua, mock, folder):
        self.benchlua, self.mock, self.folder, self.runs = benchlua, mock, folder, 0

    def plain(self, *flags, command="serve", **options):
        return self.benchlua("bench", command, *words(flags), **options)

    def run(self, *flags, command="serve", mock=FAST, url=None, **options):
        """The result also has `saved` (the JSON), and from the mock `log`, `sent` (measured) and `bodies`."""
        self.runs += 1
        log, saved = self.folder / f"mock{self.runs}.jsonl", self.folder / f"result{self.runs}.json"
        url = url or self.mock("--log", log, *mock).url
        saving = ["--output-json", saved]
        if command == "serve":
            saving = ["--num-prompts 4 --save-result --save-detailed --result-filename", saved]
        result = self.plain("--base-url", url, *saving, *flags, command=command, **options)
        result.saved = strict_json(saved.read_text()) if saved.exists() else None
        result.log = read_lines(log) if log.exists() else []
        result.sent = sorted(
            (line for line in result.log if "x-request-id" in line["headers"]), key=number_of
        )
        result.bodies = [line["body"] for line in result.sent]
        result.paths = [line["path"] for line in result.log]
        return result

    def dry(self, *flags, command="serve", **options):
        """The result also has `bodies`, `prompts`, `lengths` (in words), `limits` and `times`."""
        result = self.plain("--dry-run --model m --num-prompts 4", *flags, command=command, **options)
        result.bodies = [line["body"] for line in result.lines]
        result.prompts = [body.get("prompt") for body in result.bodies]
        result.lengths = [len(prompt.split()) for prompt in result.prompts if isinstance(prompt, str)]
        result.limits = [body.get("max_tokens", body.get("max_completion_tokens")) for body in result.bodies]
        result.times = [line.get("at_s") for line in result.lines]
        return result

    def write(self, name, rows):
        """A JSON array or JSON Lines file, by its name."""
        path = Path(self.folder / name)
        path.parent.mkdir(parents=True, exist_ok=True)
        lines = "".join(json.dumps(row) + "\n" for row in rows)
        path.write_text(json.dumps(rows) if name.endswith(".json") else lines)
        return path

    def letter_tokenizer(self):
        """A tokenizer in which each character is a token."""
        vocabulary = {chr(code): code - 32 for code in range(32, 127)}
        path = self.folder / "letters" / "tokenizer.json"
        path.parent.mkdir(exist_ok=True)
        model = {"type": "BPE", "vocab": vocabulary, "merges": []}
        path.write_text(json.dumps({"model": model, "decoder": {"type": "Fuse"}}))
        return path


def number_of(line):
    return int(line["headers"]["x-request-id"].rsplit("-", 1)[1])


def table_of(out):
    """The rows of vLLM's table, as a parser of it would read them."""
    lines = out[out.index("====") :].splitlines()
    rows = (line.rsplit(":", 1) for line in lines if ":" in line)
    return {label.strip(): float(value) for label, value in rows if value.strip()}


def conversation(prompt, reply, **more):
    return {"conversations": [{"from": "human", "value": prompt}, {"from": "gpt", "value": reply}], **more}


def some_words(count, word="tree"):
    return " ".join([word] * count)
