"""What the model says. A prompt scripts its own reply, so a script passes through any route or gateway."""

import itertools
import json
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass

from tokenizers import Tokenizer

MARK = "SCRIPT"
# Each is one token, so that a tokenizer on the reply's text counts what the server counted.
FILLER = " the quick brown fox runs over a green hill and then sleep comes to all of them"
SERVER_SCRIPT = json.loads(os.environ.get("TIMED_SCRIPT", "{}"))


@dataclass(frozen=True)
class Script:
    say: str | None = None
    echo: str | None = None
    per_step: int = 1
    prefill_ms: float = 0

    def __post_init__(self) -> None:
        if not isinstance(self.per_step, int) or self.per_step < 1:
            raise ValueError("per_step must be a whole number above 0")
        if not isinstance(self.prefill_ms, int | float):
            raise ValueError("prefill_ms must be a number")


class Speaker:
    def __init__(self, tokenizer: Tokenizer, end_token: int) -> None:
        self.tokenizer = tokenizer
        self.end_token = end_token
        self.filler = self.encode(FILLER)

    def encode(self, text: str) -> list[int]:
        return self.tokenizer.encode(text, add_special_tokens=False).ids

    def answer(self, prompt_ids: list[int]) -> tuple[Script, Iterator[int]]:
        """The prompt's script, and its tokens without end."""
        prompt = self.tokenizer.decode(prompt_ids, skip_special_tokens=False)
        before, mark, after = prompt.rpartition(MARK + "{")
        try:
            own, end = json.JSONDecoder().raw_decode("{" + after) if mark else ({}, 1)
            script = Script(**{**SERVER_SCRIPT, **own})
            return script, self.tokens(script, before + after[end - 1 :])
        except (ValueError, TypeError, re.error) as error:
            # An exception here would end the engine, and every other request with it.
            return Script(), self.then_end(self.encode(f"Bad script: {error}"))

    def tokens(self, script: Script, prompt: str) -> Iterator[int]:
        filler = itertools.cycle(self.filler)
        if script.say is None and script.echo is None:
            return filler
        said: list[int] = []
        for position, part in enumerate(re.split(r"~(\d+)", script.say or "")):
            said.extend(itertools.islice(filler, int(part)) if position % 2 else self.encode(part))
        if script.echo is not None and (found := re.search(script.echo, prompt)):
            said.extend(self.encode(found[found.lastindex or 0]))
        return self.then_end(said)

    def then_end(self, said: list[int]) -> Iterator[int]:
        return itertools.chain(said, itertools.repeat(self.end_token))
