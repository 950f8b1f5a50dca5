"""botocore agrees with our signatures, and accepts what the mock sends."""

import importlib
import json

import pytest
from exchanges import measure
from servers import script

ID, SECRET = "AKIDMADEUPFORATEST", "made/up+secret-for-a-test"
ARN = "arn:aws:bedrock:eu-west-3:000000000000:inference-profile/eu.anthropic.made-up-v1:0"


@pytest.fixture(scope="module")
def load():
    venv = script("python-env", "botocore", "botocore==1.45.8")
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(next(venv.glob("lib/*/site-packages")))
        patch.setenv("no_proxy", "127.0.0.1")
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"):
            patch.setenv(name, "/dev/null")
        yield importlib.import_module


@pytest.mark.parametrize("token", [None, "made/up+token=="], ids=["lasting", "temporary"])
@pytest.mark.parametrize(
    ("below", "target", "service"),
    [
        ("", {"model": "us.made-up-v1:0"}, "bedrock"),
        ("", {"model": ARN, "options": {"api": "invoke"}}, "bedrock"),
        ("", {"options": {"api": "openai"}, "headers": {"X-Amzn-Bedrock-Trace": "a   b"}}, "bedrock"),
        ("/a%20b/gw?b=2&a-b=x%2Fy&a=&a=1", {"model": "mödel"}, "bedrock"),
        ("/openai/v1", {"backend": "openai-chat"}, "bedrock-mantle"),
    ],
    ids=["converse", "arn", "openai", "path and query", "another backend"],
)
def test_botocore_makes_the_same_signature(benchlua, server, tmp_path, load, below, target, service, token):
    stub = server(lambda exchange: exchange.reply(403, {"message": "seen"}))
    env = {
        "AWS_ACCESS_KEY_ID": ID,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_SESSION_TOKEN": token,
        "AWS_REGION": "eu-west-3",
    }
    lua = f'given.target.sign = bl.aws.signer({{ service = "{service}" }})' if "backend" in target else ""
    target = {"backend": "bedrock", "model": "m", "tokenizer": False, **target}
    measure(
        benchlua,
        tmp_path,
        stub.url + below,
        items=[{"prompt": "Grüße"}],
        env=env,
        lua=lua,
        expect=3,
        **target,
    )

    seen = stub.requests[0]
    headers = {
        name: value for name, value in seen.headers.items() if name.startswith(("X-Amz", "Content-Type"))
    }
    request = load("botocore.awsrequest").AWSRequest("POST", stub.url + seen.path, headers, seen.body)
    request.context["timestamp"] = seen.headers["X-Amz-Date"]
    keys = load("botocore.credentials").Credentials(ID, SECRET, token)
    auth = load("botocore.auth").SigV4Auth(keys, service, "eu-west-3")
    signature = auth.signature(auth.string_to_sign(request, auth.canonical_request(request)), request)
    auth._inject_signature_to_request(request, signature)
    assert seen.headers["Authorization"] == request.headers["Authorization"]
    assert seen.headers["X-Amz-Security-Token"] == token


@pytest.fixture
def bedrock(load, mock):
    url = mock("--ttft", "1ms", "--itl", "1ms").url
    keys = {"aws_access_key_id": ID, "aws_secret_access_key": SECRET}
    return (
        load("botocore.session")
        .Session()
        .create_client("bedrock-runtime", "us-east-1", endpoint_url=url, **keys)
    )


def test_botocore_reads_the_mocks_converse(bedrock):
    ask = {
        "modelId": ARN,
        "messages": [{"role": "user", "content": [{"text": "a b"}]}],
        "inferenceConfig": {"maxTokens": 3},
    }
    events = list(bedrock.converse_stream(**ask)["stream"])
    order = ["messageStart", *["contentBlockDelta"] * 3, "contentBlockStop", "messageStop", "metadata"]
    assert [next(iter(event)) for event in events] == order
    assert events[-1]["metadata"]["usage"] == bedrock.converse(**ask)["usage"]


def test_botocore_reads_the_mocks_invoke(bedrock):
    body = {
        "anthropic_version": "bedrock-2023-05-31",
        "max_tokens": 3,
        "messages": [{"role": "user", "content": "a"}],
    }
    stream = bedrock.invoke_model_with_response_stream(modelId="m", body=json.dumps(body))["body"]
    kinds = [json.loads(event["chunk"]["bytes"])["type"] for event in stream]
    assert (kinds.count("content_block_delta"), kinds[-1]) == (3, "message_stop")


def test_botocores_model_of_converse_accepts_our_request(benchlua, server, tmp_path, load, bedrock):
    call = {"id": "a", "type": "function", "function": {"name": "f", "arguments": "{}"}}
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    messages = [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": [{"type": "text", "text": "Look."}, image]},
        {"role": "assistant", "content": "", "tool_calls": [call, {**call, "id": "b"}]},
        *({"role": "tool", "tool_call_id": name, "content": "1"} for name in "ab"),
    ]
    tools = [{"type": "function", "function": {"name": "f", "description": "F"}}]
    item = {"messages": messages, "tools": tools, "tool_choice": "required", "stop": "x", "max_tokens": 3}
    stub = server(lambda exchange: exchange.reply(403, {"message": "seen"}))
    measure(benchlua, tmp_path, stub.url, items=[item], backend="bedrock", model="m", expect=3)
    body = stub.requests[0].json
    shape = bedrock.meta.service_model.operation_model("ConverseStream").input_shape
    load("botocore.validate").validate_parameters({"modelId": "m", **body}, shape)
    assert [(turn["role"], len(turn["content"])) for turn in body["messages"]] == [
        ("user", 2),
        ("assistant", 2),
        ("user", 2),
    ]
