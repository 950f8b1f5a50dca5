"""Bedrock: its routes, its binary event stream, and where its keys come from."""

import json
import struct
import zlib

import pytest
from exchanges import all_output, measure

KEYS = {
    "AWS_ACCESS_KEY_ID": "AKIDMADEUPFORATEST",
    "AWS_SECRET_ACCESS_KEY": "made/up+secret-for-a-test",
    "AWS_SESSION_TOKEN": "made/up+session-token==",
}
TOOL = {"type": "function", "function": {"name": "weather", "parameters": {"properties": {"city": {}}}}}


def message(payload, other_headers=b"", **texts):
    headers = other_headers
    for key, value in texts.items():
        name = ":" + key.replace("_", "-")
        headers += bytes([len(name)]) + name.encode() + b"\7" + struct.pack(">H", len(value)) + value.encode()
    body = b"" if payload is None else json.dumps(payload).encode()
    data = struct.pack(">II", 16 + len(headers) + len(body), len(headers))
    data += struct.pack(">I", zlib.crc32(data)) + headers + body
    return data + struct.pack(">I", zlib.crc32(data))


def event(name, payload, other_headers=b""):
    return message(payload, other_headers, message_type="event", event_type=name)


# One header of each type that is not a string.
TYPED = b"".join(
    b"\1a" + bytes([kind]) + bytes(size) for kind, size in enumerate([0, 0, 1, 2, 4, 8, 2, 2, 8, 16])
)
DELTA = event("contentBlockDelta", {"delta": {"text": "Hi"}}, TYPED)
END = event("messageStop", {"stopReason": "end_turn"}) + event(
    "metadata", {"usage": {"inputTokens": 3, "outputTokens": 1}}
)


def streaming(data, step=7):
    def answer(exchange):
        exchange.begin("application/vnd.amazon.eventstream")
        for start in range(0, len(data), step):
            exchange.write(data[start : start + step])
        exchange.end()

    return answer


@pytest.fixture
def ask(benchlua, tmp_path):
    def run(url, *flags, model="us.made-up-v1:0", **more):
        return measure(
            benchlua, tmp_path, url, *flags, backend="bedrock", model=model, tokenizer=False, **more
        )

    return run


@pytest.mark.parametrize(
    ("name", "tokens", "frames", "reason"),
    [
        ("converse_stream_text", (8, 10), 1, "max_tokens"),
        ("converse_stream_tool_call", (415, 202), 61, "tool_use"),
        ("invoke_stream_claude", (14, 10), 10, "max_tokens"),
    ],
)
def test_a_recording_decodes(ask, server, shared, name, tokens, frames, reason):
    data = shared(f"data/streams/bedrock/{name}.bin").read_bytes()
    record = ask(server(streaming(data, 61)).url).record
    assert (record["input_tokens"], record["output_tokens"]) == tokens
    assert (len(record["itl_ms"]) + 1, record["finish_reason"]) == (frames, reason)


BROKEN = {
    "payload": (DELTA.replace(b"Hi", b"Ho") + END, "malformed", "checksum"),
    "prelude": (DELTA + b"\1" + END[1:], "malformed", "prelude"),
    "header": (event("x", {}, b"\1a\x0b") + END, "malformed", "header"),
    "json": (b'{"message": "this is no stream"}', "malformed", "not an AWS event stream"),
    "size": (event("x", "a" * 2000), "malformed", "max_frame_bytes"),
    "cut": (DELTA + END[:-3], "truncated", "middle of a frame"),
    "no end": (DELTA, "truncated", "before the reply was complete"),
    "guardrail": (DELTA + event("messageStop", {"stopReason": "guardrail_intervened"}), "server", "filter"),
    "exception": (DELTA + message({"message": "Slow down"}, message_type="exception", exception_type="throttlingException"),
                  "server", "throttlingException: Slow down"),
    "error": (message(None, message_type="error", error_code="Oops", error_message="It broke"), "server", "Oops: It broke"),
}  # fmt: skip


def test_a_broken_stream_fails_with_its_cause(ask, server):
    streams = [DELTA + END, *(row[0] for row in BROKEN.values())]
    url = server(lambda exchange: streaming(streams[exchange.number])(exchange)).url
    run = ask(url, items=[{"prompt": name} for name in BROKEN], max_frame_bytes=1024, expect=3)
    for record, (_, kind, words) in zip(run.records, BROKEN.values(), strict=True):
        assert record["error"]["kind"] == kind
        assert words in record["error"]["message"]


@pytest.mark.parametrize(
    ("model", "api"), [("m", "converse"), ("anthropic.m", "invoke"), ("m", "invoke"), ("m", "openai")]
)
def test_each_route_speaks_to_the_mock(ask, mock, model, api):
    plain, tools = {"prompt": "a b", "max_tokens": 5}, {"prompt": "Weather?", "tools": [TOOL]}
    items = [plain, {**plain, "stream": False}, tools, {**tools, "stream": False}]
    run = ask(mock("--itl", "1ms", "--reasoning", 2).url, model=model, options={"api": api}, items=items)
    assert [record["output_tokens"] for record in run.records] == [5, 5, 10, 10]
    assert [len(reply["text"].split()) for reply in run.replies] == [3, 3, 0, 0]
    assert [len(reply["reasoning"].split()) for reply in run.replies] == [2] * 4
    assert all("city" in json.loads(reply["tool_calls"][0]["arguments"]) for reply in run.replies[2:])


def test_no_key_reaches_any_output(ask, server):
    def echo(exchange):
        if not exchange.number:
            return streaming(DELTA + END)(exchange)
        return exchange.reply(403, {"message": exchange.headers["Authorization"].split()[-1] + str(KEYS)})

    stub = server(echo)
    run = ask(stub.url, "--trace-http", env=KEYS, options={"region": "eu-west-3"}, expect=3)
    seen = stub.requests[1]
    assert seen.path == "/model/us.made-up-v1%3A0/converse-stream"
    assert "/eu-west-3/bedrock/aws4_request" in seen.headers["Authorization"]
    assert seen.headers["X-Amz-Security-Token"] == KEYS["AWS_SESSION_TOKEN"]
    assert not [
        key for key in (*KEYS.values(), seen.headers["Authorization"][-64:]) if key in all_output(run)
    ]


def test_a_bearer_token_takes_the_place_of_a_signature(ask, server):
    stub = server(streaming(DELTA + END))
    ask(stub.url, env={**KEYS, "AWS_BEARER_TOKEN_BEDROCK": "made-up-bearer"})
    assert stub.requests[0].headers.get_all("Authorization") == ["Bearer made-up-bearer"]


def test_keys_and_region_come_from_a_profile(ask, server, tmp_path):
    files = {
        "aws-credentials": "[work]\naws_access_key_id = AKIDWORK\naws_secret_access_key=made-up-secret\n"
        "# aws_session_token = old\n\n[default]\naws_access_key_id = AKIDOTHER\n",
        "aws-config": "[default]\nregion = us-west-1\n[profile work]\nregion = ap-south-1",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text, encoding="utf-8-sig", newline="\r\n")
    stub = server(streaming(DELTA + END))
    ask(stub.url, env={"AWS_PROFILE": "work"})
    headers = stub.requests[0].headers
    assert f"Credential=AKIDWORK/{headers['X-Amz-Date'][:8]}/ap-south-1/" in headers["Authorization"]
    assert "X-Amz-Security-Token" not in headers
    assert "bare key" in ask(stub.url, env={**KEYS, "AWS_SESSION_TOKEN": '"quoted"'}, expect=2).err
    assert "in the profile `play`" in ask(stub.url, options={"profile": "play"}, expect=2).err
