"""The official `openai` and `anthropic` Python clients accept what the mock sends."""

import base64
import importlib
import io
import json
import wave

import pytest
from PIL import Image
from servers import script

PACKAGES = ["openai[realtime]==3.76.1", "anthropic==2.25.0"]
USER = [{"role": "user", "content": "a b c"}]
SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}}
FLAGS = ("--ttft", "5ms", "--itl", "1ms", "--ping", "2ms", "--reasoning", 2, "--api-key", "made-up")
# Without this the clients build their objects from any JSON at all.
STRICT = {"api_key": "made-up", "max_retries": 0, "_strict_response_validation": True}


@pytest.fixture(scope="module")
def load():
    """Installs the clients once, in a virtual environment of their own, and imports from it."""
    venv = script("python-env", "clients", *PACKAGES)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(next(venv.glob("lib/*/site-packages")))
        patch.setenv("no_proxy", "127.0.0.1")
        yield importlib.import_module


@pytest.fixture
def openai(load, mock):
    return load("openai").OpenAI(base_url=mock(*FLAGS).url + "/v1", **STRICT)


@pytest.fixture
def anthropic(load, mock):
    return load("anthropic").Anthropic(base_url=mock(*FLAGS).url, **STRICT)


def test_openai_models(openai):
    assert [model.id for model in openai.models.list()] == ["mock"]


def test_openai_completions(load, openai):
    ask = {"model": "mock", "prompt": "a b c", "max_tokens": 4, "logprobs": 2}
    whole = openai.completions.create(**ask)
    assert "".join(whole.choices[0].logprobs.tokens) == whole.choices[0].text
    # The client's type for a chunk forbids the null finish_reason that OpenAI itself streams.
    lenient = load("openai").OpenAI(base_url=openai.base_url, api_key="made-up")
    *chunks, last = lenient.completions.create(**ask, stream=True, stream_options={"include_usage": True})
    assert [chunk.choices[0].finish_reason for chunk in chunks] == [None, None, None, "length"]
    assert last.usage == whole.usage


def test_openai_chat(openai):
    ask = {"model": "mock", "messages": USER, "max_completion_tokens": 6, "logprobs": True, "top_logprobs": 3}
    whole = openai.chat.completions.create(**ask)
    assert [len(token.top_logprobs) for token in whole.choices[0].logprobs.content] == [3] * 4
    *chunks, last = openai.chat.completions.create(**ask, stream=True, stream_options={"include_usage": True})
    assert len("".join(chunk.choices[0].delta.content or "" for chunk in chunks).split()) == 4
    assert last.usage == whole.usage


def test_openai_chat_tool_call(openai):
    tool = {"type": "function", "function": {"name": "find", "parameters": SCHEMA, "strict": True}}
    ask = {"model": "mock", "messages": USER, "tools": [tool]}
    with openai.chat.completions.stream(**ask) as stream:
        streamed = stream.get_final_completion()
    for completion in (streamed, openai.chat.completions.create(**ask)):
        (call,) = completion.choices[0].message.tool_calls
        assert call.function.name == "find" and list(json.loads(call.function.arguments)) == ["city"]


def test_openai_responses(openai):
    with openai.responses.stream(model="mock", input="a b c", top_logprobs=2) as stream:
        deltas = [event.delta for event in stream if event.type == "response.output_text.delta"]
        response = stream.get_final_response()
    assert response.output_text == "".join(deltas) and response.usage.output_tokens == len(deltas) + 2
    cut = openai.responses.create(model="mock", input=USER, max_output_tokens=3)
    assert cut.incomplete_details.reason == "max_output_tokens"


def test_openai_responses_tool_call(openai):
    tools = [{"type": "function", "name": "find", "parameters": SCHEMA}]
    with openai.responses.stream(model="mock", input=USER, tools=tools) as stream:
        _, call = stream.get_final_response().output
    assert list(json.loads(call.arguments)) == ["city"]
    result = {"type": "function_call_output", "call_id": call.call_id, "output": "sunny"}
    assert openai.responses.create(model="mock", input=[*USER, result], tools=tools).output_text


def test_openai_embeddings(load, openai):
    # Left alone the client asks for base64, which its own strict types do not allow.
    lenient = load("openai").OpenAI(base_url=openai.base_url, api_key="made-up")
    packed = lenient.embeddings.create(model="mock", input=["a b", "c"])
    plain = openai.embeddings.create(model="mock", input=["a b", "c"], encoding_format="float")
    assert packed.data == plain.data and plain.usage.prompt_tokens == 3


def test_openai_transcription(openai):
    ask = {"model": "mock", "file": ("a.wav", bytes(6400))}
    assert openai.audio.transcriptions.create(**ask).usage.input_tokens == 10
    *deltas, done = openai.audio.transcriptions.create(**ask, stream=True)
    assert "".join(event.delta for event in deltas) == done.text


def test_azure(load, mock):
    client = load("openai").AzureOpenAI(azure_endpoint=mock(*FLAGS).url, api_version="1", api_key="made-up")
    chunks = list(client.chat.completions.create(model="d", messages=USER, max_tokens=3, stream=True))
    assert chunks[0].choices == [] and chunks[-1].choices[0].finish_reason == "length"


def test_openai_errors(load, openai):
    ask = {"model": "mock", "messages": USER, "stream": True}
    with pytest.raises(load("openai").RateLimitError):
        openai.chat.completions.create(**ask, extra_headers={"x-mock-fault": "429"})
    with pytest.raises(load("openai").APIError, match="on purpose"):
        list(openai.chat.completions.create(**ask, extra_headers={"x-mock-fault": "error"}))


def test_anthropic_messages(anthropic):
    ask = {"model": "mock", "messages": USER, "system": "be brief"}
    with anthropic.messages.stream(**ask, max_tokens=6) as stream:
        streamed = stream.get_final_message()
    for message in (streamed, anthropic.messages.create(**ask, max_tokens=6)):
        thinking, text = message.content
        assert (len(thinking.thinking.split()), len(text.text.split())) == (2, 4)
        assert (message.stop_reason, message.usage.output_tokens) == ("max_tokens", 6)
        assert message.usage.input_tokens == anthropic.messages.count_tokens(**ask).input_tokens


def test_anthropic_tool_use(anthropic):
    ask = {"model": "mock", "max_tokens": 50, "tools": [{"name": "find", "input_schema": SCHEMA}]}
    with anthropic.messages.stream(**ask, messages=USER) as stream:
        _, call = stream.get_final_message().content
    assert list(call.input) == ["city"]
    result = {
        "role": "user",
        "content": [{"type": "tool_result", "tool_use_id": call.id, "content": "sunny"}],
    }
    assert anthropic.messages.create(**ask, messages=[*USER, result]).content[-1].type == "text"


def test_anthropic_models_and_errors(load, anthropic):
    assert [model.id for model in anthropic.models.list()] == ["mock"]
    ask = {"model": "mock", "messages": USER, "max_tokens": 6, "stream": True}
    with pytest.raises(load("anthropic").APIStatusError, match="on purpose"):
        list(anthropic.messages.create(**ask, extra_headers={"x-mock-fault": "error"}))


def realtime_events(load, connection, last="response.done"):
    """Validates each strictly, which the client's own `recv` does not."""
    adapter = load("pydantic").TypeAdapter(load("openai.types.realtime").RealtimeServerEvent)
    while True:
        event = adapter.validate_json(connection.recv_bytes())
        yield event
        if event.type == last:
            return


def test_openai_realtime(load, mock):
    server = mock("--ttft", "5ms", "--itl", "5ms", "--ping", "2ms", "--api-key", "made-up")
    client = load("openai").OpenAI(websocket_base_url=server.url.replace("http", "ws") + "/v1", **STRICT)
    with client.realtime.connect(model="mock") as connection:
        connection.session.update(session={"type": "realtime", "max_output_tokens": 3})
        for samples in (b"\x00\x10" * 2400, bytes(24000)):
            connection.input_audio_buffer.append(audio=base64.b64encode(samples).decode())
        spoken = list(realtime_events(load, connection))
        sound = [event.delta for event in spoken if event.type == "response.output_audio.delta"]
        assert [len(base64.b64decode(delta)) for delta in sound] == [960] * 3
        assert "input_audio_buffer.speech_stopped" in [event.type for event in spoken]
        assert spoken[-1].response.usage.output_tokens == 3

        connection.session.update(
            session={"type": "realtime", "output_modalities": ["text"], "max_output_tokens": 4000}
        )
        text = [{"type": "input_text", "text": "a b c"}]
        connection.conversation.item.create(item={"type": "message", "role": "user", "content": text})
        connection.response.create()
        assert list(realtime_events(load, connection, "response.output_text.delta"))[-1].delta
        connection.response.cancel()
        assert list(realtime_events(load, connection))[-1].response.status == "cancelled"
        connection.response.cancel()
        assert next(realtime_events(load, connection)).error.code == "response_cancel_not_active"


def test_openai_speech(openai):
    ask = {"model": "mock", "voice": "alloy", "input": "Two words."}
    with wave.open(io.BytesIO(openai.audio.speech.create(**ask).content)) as sound:
        samples = sound.readframes(sound.getnframes())
        assert (sound.getframerate(), sound.getnframes()) == (24000, 19200)
    with openai.audio.speech.with_streaming_response.create(**ask, response_format="pcm") as response:
        assert b"".join(response.iter_bytes()) == samples


def test_openai_images(openai):
    whole = openai.images.generate(model="mock", prompt="A cat.", n=2)
    pictures = [Image.open(io.BytesIO(base64.b64decode(image.b64_json))) for image in whole.data]
    assert [picture.getpixel((0, 0)) for picture in pictures] == [0, 0]
    *partials, last = openai.images.generate(model="mock", prompt="A cat.", stream=True, partial_images=3)
    assert [event.partial_image_index for event in partials] == [0, 1, 2]
    assert last.type == "image_generation.completed"
