"""What the mock puts on the wire for each protocol, read without benchlua's own decoders."""

import pytest
from mock_client import ask, chat, complete, words

USER = [{"role": "user", "content": "a b c"}]
CONTENTS = [{"role": "user", "parts": [{"text": "a b c"}]}]
ANTHROPIC = {"anthropic-version": "2023-06-01"}
GEMINI = "/v1beta/models/m:streamGenerateContent"


@pytest.fixture
def url(mock):
    return mock("--ttft", "0", "--itl", "0", "--reasoning", 1).url


def test_chat_has_role_content_finish_and_usage_chunks(url):
    *chunks, last = chat(url, max_tokens=3, stream=True, stream_options={"include_usage": True}).events
    deltas = [list(chunk["choices"][0]["delta"]) for chunk in chunks]
    assert deltas == [["role", "content"], ["reasoning_content"], ["content"], ["content"], []]
    assert [chunk["usage"] for chunk in chunks] == [None] * 5
    assert last["choices"] == [] and last["usage"]["completion_tokens_details"]["reasoning_tokens"] == 1


def test_usage_is_streamed_only_on_request(url):
    assert "usage" not in complete(url, stream=True).text
    options = {"include_usage": True, "continuous_usage_stats": True}
    events = complete(url, stream=True, stream_options=options).events
    assert [event["usage"]["completion_tokens"] for event in events] == [1, 2, 3, 4, 4]


def test_azure_opens_with_filter_results(url):
    events = ask(
        url, "/openai/deployments/my%20d/chat/completions?api-version=1", {"messages": USER, "stream": True}
    ).events
    assert events[0]["choices"] == [] and events[0]["prompt_filter_results"] and events[1]["model"] == "my d"


def test_anthropic_leaves_cached_tokens_out_of_its_input(url):
    body = {"messages": [{"role": "user", "content": words(37)}], "max_tokens": 2}
    ask(url, "/v1/messages", body, ANTHROPIC)
    usage = ask(url, "/v1/messages", body, ANTHROPIC).json["usage"]
    assert (usage["input_tokens"], usage["cache_read_input_tokens"]) == (8, 32)
    assert ask(url, "/v1/messages", {"messages": USER}, ANTHROPIC).json["type"] == "error"


def test_gemini(url):
    body = {"contents": CONTENTS, "generationConfig": {"maxOutputTokens": 3}}
    answer = ask(url, GEMINI + "?alt=sse", body)
    candidates = [event["candidates"][0] for event in answer.events]
    assert [each["content"]["parts"][0].get("thought") for each in candidates] == [True, None, None]
    assert [each.get("finishReason") for each in candidates] == [None, None, "MAX_TOKENS"]
    usage = answer.events[-1]["usageMetadata"]
    assert (usage["promptTokenCount"], usage["candidatesTokenCount"], usage["thoughtsTokenCount"]) == (
        6,
        2,
        1,
    )
    assert answer.text.endswith("}\r\n\r\n")
    assert ask(url, GEMINI, body).json[0]["usageMetadata"] == usage
    assert ask(url, "/v1beta/models/m:generateContent", body).json["usageMetadata"] == usage
    assert ask(url, "/v1beta/models/m:countTokens", body).json == {"totalTokens": 6}


def test_ollama_streams_lines_by_default(url):
    events = ask(url, "/api/chat", {"model": "m", "messages": USER, "options": {"num_predict": 2}}).events
    assert [event["done"] for event in events] == [False, False, True]
    assert events[0]["message"]["thinking"] and events[1]["message"]["content"]
    assert (events[2]["prompt_eval_count"], events[2]["eval_count"], events[2]["done_reason"]) == (
        6,
        2,
        "length",
    )
    raw = ask(url, "/api/generate", {"model": "m", "prompt": "a b c", "raw": True, "stream": False}).json
    assert raw["prompt_eval_count"] == 3 and raw["response"]


def test_gemini_and_ollama_send_a_tool_call_whole(url):
    tool = {"name": "find", "parameters": {"properties": {"city": {}}}}
    *_, event = ask(
        url, GEMINI + "?alt=sse", {"contents": CONTENTS, "tools": [{"functionDeclarations": [tool]}]}
    ).events
    assert list(event["candidates"][0]["content"]["parts"][0]["functionCall"]["args"]) == ["city"]
    _, event, _ = ask(
        url, "/api/chat", {"model": "m", "messages": USER, "tools": [{"function": tool}]}
    ).events
    assert list(event["message"]["tool_calls"][0]["function"]["arguments"]) == ["city"]


def test_tgi(url):
    body = {"inputs": "a b c", "parameters": {"max_new_tokens": 3, "details": True}}
    events = ask(url, "/generate_stream", body).events
    assert [event["generated_text"] for event in events] == [
        None,
        None,
        "".join(e["token"]["text"] for e in events),
    ]
    assert events[2]["details"] == {
        "finish_reason": "length",
        "generated_tokens": 3,
        "seed": None,
        "input_length": 3,
    }
    assert len(ask(url, "/generate", body).json["generated_text"].split()) == 3


def test_tgi_refuses_a_stream_under_200(url):
    body = {"inputs": "a", "parameters": {"temperature": 0}}
    streamed = ask(url, "/generate_stream", body)
    assert streamed.status == 200 and streamed.events[0]["error_type"] == "validation"
    assert ask(url, "/generate", body).status == 422


def test_sglang_repeats_its_text(url):
    body = {
        "input_ids": [4, 5],
        "sampling_params": {"max_new_tokens": 3},
        "stream": True,
        "return_logprob": True,
    }
    events = ask(url, "/generate", body).events
    assert [len(event["text"].split()) for event in events] == [1, 2, 3]
    meta = events[2]["meta_info"]
    assert (meta["finish_reason"]["type"], meta["prompt_tokens"], len(meta["output_token_logprobs"])) == (
        "length",
        2,
        3,
    )


def test_llamacpp_counts_hits_in_its_timings(url):
    body = {"prompt": words(20), "n_predict": 2, "stream": True, "n_probs": 2}
    ask(url, "/completion", body)
    first, _, last = ask(url, "/completion", body).events
    assert len(first["completion_probabilities"][0]["top_logprobs"]) == 2
    assert (last["stop_type"], last["tokens_cached"]) == ("limit", 21)
    assert (last["timings"]["cache_n"], last["timings"]["prompt_n"]) == (16, 4)


def test_triton_just_ends(url):
    body = {"text_input": "a", "max_tokens": 3, "stream": True, "return_num_output_tokens": True}
    answer = ask(url, "/v2/models/ensemble/generate_stream", body)
    assert [event["num_output_tokens"] for event in answer.events] == [1, 1, 1] and "DONE" not in answer.text


def test_mii(url):
    (reply,) = ask(url, "/mii/d", {"prompts": ["a b"], "max_new_tokens": 3}).json
    assert (reply["prompt_length"], reply["generated_length"], reply["finish_reason"]) == (2, 3, "length")


def test_rerank(url):
    body = ask(url, "/v1/rerank", {"query": "q", "documents": ["a", "b b", "c"], "top_n": 2}).json
    best, second = body["results"]
    assert best["index"] != second["index"] and best["relevance_score"] > second["relevance_score"]
    assert body["usage"] == {"prompt_tokens": 7, "total_tokens": 7}


def test_a_transcription_streams_as_vllm_does_when_asked_with_its_field(url):
    def transcribe(**fields):
        parts = [f'name="{name}"\r\n\r\n{value}' for name, value in fields.items()]
        parts.append('name="file"; filename="a.wav"\r\n\r\n' + "x" * 1280)
        form = "".join(f"--b\r\nContent-Disposition: form-data; {part}\r\n" for part in parts) + "--b--\r\n"
        headers = {"content-type": "multipart/form-data; boundary=b"}
        return ask(url, "/v1/audio/transcriptions", form.encode(), headers).events

    fields = {"stream": True, "max_completion_tokens": 2}
    assert [event["type"].split(".")[-1] for event in transcribe(**fields)] == ["delta", "delta", "done"]
    *chunks, last = transcribe(**fields, stream_include_usage=True, stream_continuous_usage_stats=True)
    assert [chunk["choices"][0]["finish_reason"] for chunk in chunks] == [None, "length"]
    assert all(chunk["choices"][0]["delta"]["content"] for chunk in chunks)
    assert last["choices"] == []
    assert last["usage"] == {"prompt_tokens": 2, "completion_tokens": 2, "total_tokens": 4}


@pytest.mark.parametrize(
    ("path", "shape"),
    [
        ("/v1/responses", {"error": dict}),
        ("/v1/messages", {"type": str, "error": dict}),
        (GEMINI, {"error": dict}),
        ("/api/chat", {"error": str}),
        ("/completion", {"error": dict}),
        ("/generate_stream", {"error": str, "error_type": str}),
        ("/v2/models/m/generate_stream", {"error": str}),
    ],
)
def test_errors_have_each_servers_shape(url, path, shape):
    answer = ask(url, path, {}, {"x-mock-fault": "503"})
    assert answer.status == 503 and {key: type(value) for key, value in answer.json.items()} == shape


def test_lookups_and_controls(url):
    assert ask(url, "/api/tags").json["models"][0]["name"] == "mock"
    assert ask(url, "/v1beta/models").json["models"][0]["name"] == "models/mock"
    assert ask(url, "/info").json["model_id"] == ask(url, "/model_info").json["model_path"] == "mock"
    assert ask(url, "/start_profile", b"").status == ask(url, "/stop_profile", b"").status == 200
