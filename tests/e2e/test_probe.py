"""The probe: it names what is wrong, and neither it nor the warm-up primes anything."""

import contextlib
import socket

import pytest
from harness import ROOT, read_lines, read_records, read_summary

RANDOM = """return bl.scenario({ load = { requests = 5, concurrency = 1, warmup = { requests = 2 } },
  dataset = bl.datasets.random({ input_tokens = 64, output_tokens = 2, prefix_tokens = %d }) })"""


@pytest.fixture
def fails(benchlua, scenario, tmp_path):
    def run(url, *flags):
        result = benchlua("run", scenario(RANDOM % 0), "--url", url, *flags, expect=3)
        assert not (tmp_path / "results").exists()
        return result.err

    return run


def prompts_of(stub):
    return [request.json["messages"][0]["content"] for request in stub.requests]


@pytest.mark.parametrize("model", [(), ("--model", "m")])
def test_a_closed_port(fails, model):
    with contextlib.closing(socket.socket()) as unlistening:
        unlistening.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unlistening.getsockname()[1]}"
        said = fails(url, *model)
    assert url in said and "--wait-ready" in said


@pytest.mark.parametrize("model", [(), ("--model", "m")])
def test_a_wrong_path(fails, mock, model):
    url = mock().url
    said = fails(url + "/nowhere", *model)
    assert all(word in said for word in (url + "/nowhere/v1/", "404", "path"))


def test_a_wrong_model(fails, mock):
    said = fails(mock("--model", "right").url, "--model", "wrong")
    assert all(word in said for word in ("404", "`wrong`", "it has right", "--model"))


def test_a_missing_and_a_wrong_key(fails, mock):
    url = mock("--api-key", "the-right-key").url
    assert "set OPENAI_API_KEY" in fails(url)
    assert "refused the key" in fails(url, "--api-key", "the-wrong-key")


def test_a_context_that_is_too_small(fails, mock):
    assert "fewer tokens" in fails(mock("--max-context", 4).url)


def test_with_a_model_given_the_list_only_advises(benchlua, scenario, server):
    stub = server(get=lambda exchange: exchange.reply(403, {"error": "no listing"}))
    benchlua("run", scenario(RANDOM % 0), "--url", stub.url, "--model", "m")
    assert {request.json["model"] for request in stub.requests} == {"m"}


def test_wait_ready_waits_for_a_server_that_is_loading(benchlua, fails, mock, scenario):
    assert "--wait-ready" in fails(mock("--startup", "1h").url)
    assert "503" in fails(mock("--startup", "1h").url, "--wait-ready", "500ms")
    benchlua("run", scenario(RANDOM % 0), "--url", mock("--startup", "1s").url, "--wait-ready", "1m")


def test_a_failed_setup_is_named(benchlua, scenario, server):
    stub = server()
    path = scenario(
        'return bl.scenario({ dataset = function() end,\nsetup = function() error("no token") end })'
    )
    assert "scenario.lua:2: no token" in benchlua("run", path, "--url", stub.url, expect=3).err
    assert not stub.requests


def test_probe_and_warm_up_have_prefixes_of_their_own(benchlua, scenario, server):
    stub = server()
    benchlua("run", scenario(RANDOM % 0), "--url", stub.url)
    assert len({" ".join(prompt.split()[:4]) for prompt in prompts_of(stub)}) == len(stub.requests) == 8


def test_a_shared_prefix_is_cold_for_the_first_measured_request(benchlua, scenario, tmp_path):
    benchlua("run", scenario(RANDOM % 48), "--mock", "--out", "run")
    cached = [record["cached_tokens"] for record in read_records(tmp_path / "run")]
    assert cached[0] == 0 and min(cached[1:]) >= 32


def test_probe_and_warm_up_use_up_no_rows_and_change_none(benchlua, scenario, server, tmp_path):
    stub = server()
    path = scenario("""local calls = io.open("calls", "w") local row = 0
      return bl.scenario({ load = { concurrency = 1, warmup = { requests = 7 } }, dataset = function(ctx)
        calls:write(ctx.index, "\\n") calls:flush() row = row + 1
        return row <= 3 and { messages = { { role = "user", content = "Row " .. row } } } or nil
      end })""")
    benchlua("run", path, "--url", stub.url)
    prompts = prompts_of(stub)
    assert prompts[8:] == ["Row 1", "Row 2", "Row 3"]
    assert [prompt[-5:] for prompt in prompts[:8]] == [f"Row {n}" for n in (1, 1, 2, 3, 1, 2, 3, 1)]
    assert len({prompt[:-5] for prompt in prompts[:8]} - {""}) == 8
    assert read_lines(tmp_path / "calls") == [1, 2, 3, 4]


def test_probe_and_warm_up_have_images_of_their_own(benchlua, scenario, server):
    stub = server()
    path = scenario("""return bl.scenario({ load = { requests = 2, warmup = { requests = 2 } }, dataset = function(ctx)
      return { messages = { { role = "user", content = { bl.media.image(ctx:image(8, 8)) } } } } end })""")
    benchlua("run", path, "--url", stub.url)
    assert len({content[-1]["image_url"]["url"] for content in prompts_of(stub)}) == 5


def test_a_repeated_salt_hits_the_cache_and_the_run_says_so(benchlua, mock, scenario, tmp_path):
    url, path = mock().url, scenario(RANDOM % 0)
    for out, salt in (("a", "x"), ("b", "y"), ("c", "x")):
        result = benchlua("run", path, "--url", url, "--salt", salt, "--out", out)
    rates = [read_summary(tmp_path / out)["cache_hit_rate"] for out in "abc"]
    assert rates[:2] == [0, 0] and rates[2] > 0.5
    assert "cached" in result.out


def test_the_probe_does_not_wait_for_a_long_reply(benchlua, scenario, server):
    stub = server()
    path = scenario("return bl.scenario({ dataset = bl.datasets.random({ output_tokens = 9000 }) })")
    benchlua("run", path, "--url", stub.url, "--requests", 1)
    assert [request.json["max_tokens"] for request in stub.requests] == [128, 9000]


@pytest.mark.parametrize(
    ("field", "hint"), [("ignore_eos", "ignore_eos = false"), ("stream_options", "usage = false")]
)
def test_a_field_that_the_server_refuses_has_its_hint(benchlua, server, field, hint):
    stub = server(lambda exchange: exchange.reply(422, {"detail": f"Unexpected fields: {field}"}))
    flags = ("--url", stub.url, "--model", "unlisted")
    assert hint in benchlua("run", ROOT / "scenarios/hello.lua", *flags, expect=3).err


PICKY = """return bl.scenario({ load = { requests = 3 }, target = { extra = { %s } }, dataset = function()
  return { prompt = "a", max_tokens = 4, min_tokens = 4, ignore_eos = true, seed = 1 } end })"""


def refusing(fields, status=400):
    return lambda exchange: exchange.reply(status, {}) if fields & set(exchange.json) else exchange.stream()


@pytest.mark.parametrize(
    ("refused", "status"),
    [
        ({"ignore_eos"}, 400),
        ({"max_tokens"}, 400),
        ({"stream_options", "max_completion_tokens"}, 422),
        ({"ignore_eos", "min_tokens", "seed", "max_tokens"}, 400),
    ],
)
def test_the_probe_changes_only_what_the_server_refuses(
    benchlua, scenario, server, tmp_path, refused, status
):
    stub = server(refusing(refused, status))
    benchlua("run", scenario(PICKY % ""), "--url", stub.url, "--out", "run")
    asked, sent, summary = stub.requests[0].json, stub.requests[-1].json, read_summary(tmp_path / "run")
    assert summary["requests"]["ok"] == 3
    assert set(asked) - set(sent) == refused & set(asked)
    assert sent.get("max_tokens", sent.get("max_completion_tokens")) == 4
    assert {name for name in asked if f"refuses `{name}`" in str(summary["warnings"])} == refused & set(asked)
    assert read_records(tmp_path / "run")[0].get("forced_length", False) == ("ignore_eos" not in refused)


def test_the_probe_keeps_what_the_user_put_in_extra(benchlua, scenario, server):
    stub = server(refusing({"top_k"}))
    benchlua("run", scenario(PICKY % "top_k = 5"), "--url", stub.url, expect=3)


def test_the_probe_does_not_trade_a_limit_for_one_that_is_ignored(benchlua, scenario, server):
    stub = server(lambda e: e.reply(400, {}) if "max_tokens" in e.json else e.stream(["a"] * 50))
    benchlua("run", scenario(PICKY % ""), "--url", stub.url, expect=3)
