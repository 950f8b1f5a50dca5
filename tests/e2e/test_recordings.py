"""Each backend against replies that our mock did not make."""

import pytest
from exchanges import measure
from harness import ROOT

FIXTURES = ROOT / "tests/fixtures/streams"
ITEM = {"prompt": "Say something.", "max_tokens": 16, "audio": "RIFF"}
ONE_TWO_THREE = {"text": "One two three", "input_tokens": 5, "output_tokens": 3}
LOGPROBS = [-0.25, -0.5, -0.75]


def counts(input_tokens, output_tokens, **more):
    return {"input_tokens": input_tokens, "output_tokens": output_tokens, **more}


def call(identity, name, arguments):
    return {"id": identity, "name": name, "arguments": arguments}


RECORDED = [
    ("openai-chat-text.sse", "openai-chat", 24,
     counts(87, 26, cached_tokens=0, text=r"The result of \( 1231 \times 2331 \) is \( 2,869,461 \).")),
    ("openai-chat-tool-call.sse", "openai-chat", 12,
     counts(54, 20, text="", tool_calls=[call("call_1EYWDzueHEp8OsB8jJSEp7WB", "multiply", '{"a":1231,"b":2331}')])),
    ("openai-completions.sse", "openai", 16,
     {"text": "-common.\n\nI'm a python microservice that reads a JSON configuration file in order"}),
    ("openai-responses-text.sse", "openai-responses", 14, counts(94, 18, text="1231 × 2331 = **2,869,461**")),
    ("deepseek-reasoning.sse", "openai-chat", 26, counts(21, 27, reasoning_tokens=25, text="2")),
    ("openrouter-chat.sse", "openai-chat", 1, counts(27, 1, text="2", finish_reason="stop")),
    ("tgi-chat.sse", "openai-chat", 10, {"text": "Deep Learning is a subfield of machine learning that"}),
    ("tgi-generate.sse", "tgi", 1, {"text": " ", "output_tokens": 1, "finish_reason": "length"}),
    ("anthropic-thinking.sse", "anthropic", 32, counts(46, 84, text="- Captain\n- Scoop", finish_reason="end_turn")),
    ("anthropic-tool-use.sse", "anthropic", 2,
     counts(542, 62, tool_calls=[call("toolu_01LtHJmixrs9NcWQkK8hu8hj", "pelican_name_generator", "{}"),
                                 call("toolu_01N8a4jWyf116qKTMqKKmjyt", "pelican_name_generator", "{}")])),
    ("gemini-text.sse", "gemini", 2, counts(22, 106, text="Your name is Steve. How can I help you today?")),
    ("gemini-thinking-array.json", "gemini", None, counts(11, 293, reasoning_tokens=291, text="Scoop")),
    ("ollama-chat.ndjson", "ollama", 49, counts(17, 50, finish_reason="stop")),
    ("ollama-generate.ndjson", "ollama", 70, counts(17, 71, finish_reason="stop")),
]  # fmt: skip

FROM_SOURCE = [
    ("vllm.sse", "vllm", 3, {**ONE_TWO_THREE, "cached_tokens": 4}),
    ("vllm-end-tokens.sse", "openai", 6, {**ONE_TWO_THREE, "output_tokens": 6}),
    ("sglang.sse", "sglang", 3, {**ONE_TWO_THREE, "cached_tokens": 4}),
    ("sglang-native.sse", "sglang-native", 3, counts(5, 3, cached_tokens=4, text="hahaha", logprobs=LOGPROBS)),
    ("sglang-native-incremental.sse", "sglang-native", 3, counts(5, 3, text="hahaha", logprobs=LOGPROBS)),
    ("lmdeploy.sse", "lmdeploy", 3, ONE_TWO_THREE),
    ("scalellm.sse", "scalellm", 3, {**ONE_TWO_THREE, "finish_reason": "length"}),
    ("tensorrt-llm.sse", "tensorrt-llm", 2, ONE_TWO_THREE),
    ("tgi.sse", "tgi", 3, counts(5, 3, text="One two", logprobs=LOGPROBS, finish_reason="eos_token")),
    ("deepspeed-mii.json", "deepspeed-mii", None, ONE_TWO_THREE),
    ("azure.sse", "azure", 3, {**ONE_TWO_THREE, "finish_reason": "length"}),
    ("openai-audio.sse", "openai-audio", 3, ONE_TWO_THREE),
    ("openai-responses-tool.sse", "openai-responses", 4,
     counts(5, 4, cached_tokens=4, reasoning="Think", tool_calls=[call("call_1", "add", '{"a":1}')])),
    ("rerank.json", "rerank", None, {"input_tokens": 5}),
    ("llamacpp.sse", "llamacpp", 3, counts(5, 3, cached_tokens=4, text=" Paris. Paris", finish_reason="limit")),
]  # fmt: skip


@pytest.fixture
def replay(benchlua, server, tmp_path):
    def run(path, backend, **options):
        def answer(exchange):
            exchange.begin("application/json" if path.suffix == ".json" else "text/event-stream")
            data = path.read_bytes()
            for start in range(0, len(data), 61):
                exchange.write(data[start : start + 61])
            exchange.end()

        target = {"backend": backend, "model": "m", "stream": path.suffix != ".json"}
        return measure(benchlua, tmp_path, server(answer).url, items=[ITEM], **target, **options)

    return run


def check(run, frames, expected):
    assert run.reply["ok"], run.reply
    assert {name: run.reply.get(name) for name in expected} == expected
    if frames is None:
        assert run.record["ttft_ms"] is None
        assert run.summary["metrics"]["ttft_ms"] is None
        assert run.summary["metrics"]["tpot_ms"] is None
        assert run.record["e2el_ms"] > 0
    else:
        assert len(run.record["itl_ms"]) == frames - 1


@pytest.mark.parametrize(
    ("name", "backend", "frames", "expected"), RECORDED, ids=[row[0] for row in RECORDED]
)
def test_a_recording_decodes(replay, shared, name, backend, frames, expected):
    check(replay(shared("data/streams/" + name), backend), frames, expected)


@pytest.mark.parametrize(
    ("name", "backend", "frames", "expected"), FROM_SOURCE, ids=[row[0] for row in FROM_SOURCE]
)
def test_a_fixture_decodes(replay, name, backend, frames, expected):
    check(replay(FIXTURES / name, backend), frames, expected)


@pytest.mark.parametrize(
    ("name", "backend", "words"),
    [
        ("tgi-overloaded.sse", "tgi", "Model is overloaded"),
        ("sglang-native-abort.sse", "sglang-native", "Out of memory"),
        ("lmdeploy-error.sse", "lmdeploy", "internal error happened"),
    ],
)
def test_an_error_under_200_is_told_in_the_servers_words(replay, name, backend, words):
    assert words in replay(FIXTURES / name, backend, expect=3).err
