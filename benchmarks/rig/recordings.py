"""Large recordings of coding agents, in each format that `benchlua replay` reads.

Each function gives the rows of one session, whose context is about CONTEXT_TOKENS.
"""

import json
import os
import random
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

CONTEXT_TOKENS, THINK_S, MESSAGES, BYTES_PER_TOKEN = 100_000, 10, 100, 4
DISTINCT_SESSIONS = 50
Rows = Iterator[dict[str, Any]]

# Source code has what makes real text slow to read: a line break or a quote every 30 bytes.
SOURCE = "".join(path.read_text() for path in sorted(Path(__file__).parent.glob("*.py")))


def conversation(session: int, count: int = MESSAGES) -> list[dict[str, str]]:
    draw, size = random.Random(session), CONTEXT_TOKENS * BYTES_PER_TOKEN // MESSAGES
    starts = [draw.randrange(len(SOURCE) - size) for _ in range(count)]
    return [
        {"role": ("user", "assistant")[i % 2], "content": f"{session}.{i} {SOURCE[start : start + size]}"}
        for i, start in enumerate(starts)
    ]


def date(seconds: int) -> str:
    return f"2026-06-01T{seconds // 3600 % 24:02}:{seconds // 60 % 60:02}:{seconds % 60:02}.151Z"


def weka(session: int, calls: int = 295) -> Rows:
    blocks = CONTEXT_TOKENS // 64
    requests = [
        {"t": i * (THINK_S + 1), "type": "s", "in": (blocks + i) * 64 + 30, "out": 16, "api_time": 1}
        | {"think_time": THINK_S, "hash_ids": list(range(blocks + i))}
        for i in range(calls)
    ]
    yield {"id": f"s{session}", "block_size": 64, "requests": requests}


def log(session: int, messages: int = MESSAGES, wrap: Callable[[Any], Any] = dict) -> Rows:
    said = conversation(session, messages + 9)
    for i in range(5):
        body = {"model": "prod", "max_tokens": 16, "messages": said[: messages + 2 * i + 1]}
        yield {
            "timestamp": date(session // 100 + i * THINK_S),
            "session_id": f"s{session}",
            "request": wrap(body),
        }


def log_of_strings(session: int) -> Rows:
    return log(session, wrap=json.dumps)


def otel(session: int) -> Rows:
    said = conversation(session, MESSAGES + 10)
    for i in range(5):
        sent = MESSAGES + 2 * i + 1
        about = {
            "operation.name": "chat",
            "input.messages": json.dumps(said[:sent]),
            "usage.output_tokens": 16,
        }
        about["output.text"] = said[sent]["content"]
        yield {
            "trace_id": f"s{session}",
            "span_id": f"c{i}",
            "start_time": date(i * (THINK_S + 1)),
            "end_time": date(i * (THINK_S + 1) + 1),
            "attributes": {f"gen_ai.{name}": value for name, value in about.items()},
        }


def mlperf(session: int) -> Rows:
    for i, message in enumerate(conversation(session)):
        yield {
            "conversation_id": f"s{session}",
            "turn": i + 1,
            "delay_seconds": THINK_S if i else 0,
        } | message


def aiperf(session: int) -> Rows:
    turns = [
        {"text": m["content"], "output_length": 16, "delay": THINK_S * 1000} for m in conversation(session)
    ]
    del turns[0]["delay"]
    yield {"session_id": f"s{session}", "turns": turns}


def hashed(session: int, block: int, calls: int) -> Rows:
    for i in range(calls):
        tokens, first = CONTEXT_TOKENS + 64 * i, session * 2 * CONTEXT_TOKENS // block
        yield {
            "input_length": tokens,
            "output_length": 16,
            "hash_ids": list(range(first, first + tokens // block)),
        }


def mooncake(session: int) -> Rows:
    for i, row in enumerate(hashed(session, 512, 300)):
        yield {"session_id": f"s{session}", "delay": THINK_S * 1000 if i else 0} | row


def bailian(session: int) -> Rows:
    for i, row in enumerate(hashed(session, 16, 40)):
        chat = session * 40 + i
        yield {"chat_id": chat, "parent_chat_id": chat - 1 if i else -1, "timestamp": i * THINK_S} | row


def tracelab(session: int) -> Rows:
    for i in range(300):
        start_s, name = i * (THINK_S + 1), f"toolu_{session:011}{i:011}"
        tool = {"tool_name": "Bash", "tool_call_id": name, "tool_index": 0}
        events = [
            {"event_type": kind, "timestamp": date(start_s + (n > 0)), "source": f"assistant.content.{kind}"}
            | tool
            for n, kind in enumerate(("tool_result", "reasoning", "text", "tool_call", "tool_call"))
        ]
        ran = tool | {"emitted_at": date(start_s), "result_at": date(start_s), "tool_wall_latency_ms": 860}
        row = {"provider": "claude", "session_id": f"s{session}", "round_index": i, "round_id": f"msg_{name}"}
        row |= {
            "input_tokens_total": CONTEXT_TOKENS + 64 * i,
            "prefix_tokens": CONTEXT_TOKENS,
            "output_tokens": 16,
        }
        yield row | {"timing_events": events, "tools": [ran, ran]}


FORMATS: dict[str, Callable[[int], Rows]] = {
    make.__name__: make
    for make in (weka, log, log_of_strings, otel, mlperf, aiperf, mooncake, bailian, tracelab)
}


def write(path: Path, name: str, gigabytes: float) -> tuple[int, int]:
    """Gives the number of sessions, and of rows."""
    sessions, rows = 0, 0
    made: dict[int, str] = {}
    with path.open("w") as out:
        while out.tell() < gigabytes * 1e9:
            # Python is slow to write JSON, so sessions come again under new names. Bailian's have none.
            model = sessions if name == "bailian" else sessions % DISTINCT_SESSIONS
            text = made.get(model) or "".join(
                json.dumps(row, separators=(",", ":")) + "\n" for row in FORMATS[name](model)
            )
            made[model % DISTINCT_SESSIONS] = text
            out.write(text.replace(f'"s{model}"', f'"s{sessions}"'))
            sessions, rows = sessions + 1, rows + text.count("\n")
        os.fsync(out)  # or the kernel would write it during the measurement
    return sessions, rows
