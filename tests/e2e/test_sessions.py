"""Sessions, and all that their `ctx` can do."""

import time

import pytest
from harness import read_lines, read_records, read_summary
from stub_server import chat_chunk

ASK = '{ prompt = "Hi", max_tokens = 2 }'


@pytest.fixture
def play(benchlua, scenario, tmp_path):
    """Runs a session's body on the mock, or on `url`. The result also has `summary` and `records`."""

    def run(body, load="requests = 1", url=None, rest="", flags=(), expect=0):
        path = scenario(
            f"return bl.scenario({{ session = function(ctx)\n{body}\nend, load = {{ {load} }}, {rest} }})"
        )
        target = ("--url", url) if url else ("--mock",)
        result = benchlua("run", path, *target, "--out", "run", *flags, expect=expect, timeout=60)
        if (tmp_path / "run").exists():
            result.summary, result.records = read_summary(tmp_path / "run"), read_records(tmp_path / "run")
        return result

    return run


def test_a_reply_has_its_text_counts_times_and_headers(play):
    result = play("""
        local reply = ctx:send({ prompt = "one two three", max_tokens = 4 })
        assert(reply.ok and reply.status == 200 and not reply.error and not reply.cancelled)
        assert(reply.output_tokens == 4 and reply.input_tokens >= 3 and reply.finish_reason == "length")
        assert(reply.message.role == "assistant" and reply.message.content == reply.text and #reply.text > 0)
        assert(reply.headers["content-type"]:find("event%-stream") and #reply.tool_calls == 0)
        ctx:record("ttft", reply.ttft)
        ctx:record("e2el", reply.e2el)
    """)
    for name in ("ttft", "e2el"):
        assert result.summary["custom"][name]["mean"] * 1000 == pytest.approx(
            result.records[0][f"{name}_ms"], abs=0.01
        )


def test_a_turn_is_due_at_the_last_replys_end_plus_its_sleeps(play):
    result = play(f'ctx:send({ASK}) ctx:sleep("200ms") ctx:sleep(0.3) ctx:send({ASK}) ctx:send({ASK})')
    first, second, third = result.records
    assert [r["turn"] for r in result.records] == [1, 2, 3]
    assert second["due_s"] == pytest.approx(first["end_s"] + 0.5, abs=1e-4)
    assert second["sent_s"] >= second["due_s"] - 1e-4
    assert third["due_s"] == pytest.approx(second["end_s"], abs=1e-4)
    assert sorted(result.summary["by_tag"]["turn"]) == ["1", "2", "3"]
    session_s = result.summary["metrics"]["session_time_ms"]["mean"] / 1000
    assert session_s == pytest.approx(third["end_s"] - first["due_s"], abs=1e-3)


def test_now_and_time_share_a_clock_that_starts_after_the_warm_up(play):
    body = f'ctx:sleep(0.25) ctx:record("slept", ctx:now() - ctx.time) ctx:send({ASK})'
    slept = play(body, "rate = 20, requests = 3, warmup = { duration = 0.3 }").summary["custom"]["slept"]
    assert (slept["min"], slept["max"]) == pytest.approx((0.25, 0.25))


def test_send_all_sends_together_and_keeps_the_order(play):
    result = play("""
        local replies = ctx:send_all({ { prompt = "a", max_tokens = 120 }, "b", { prompt = "c", max_tokens = 60 } })
        assert(#replies == 3 and replies[1].output_tokens == 120 and replies[3].output_tokens == 60)
        assert(#ctx:send_all({}) == 0)
        ctx:send("d")
    """)
    together, after = result.records[:3], result.records[3]
    assert len({r["due_s"] for r in together}) == 1
    assert together[2]["sent_s"] < together[0]["end_s"]
    assert after["due_s"] == pytest.approx(max(r["end_s"] for r in together), abs=1e-4)


def test_a_session_holds_its_slot_while_it_sleeps(play):
    records = play(f"ctx:send({ASK}) ctx:sleep(0.2)", "concurrency = 1, requests = 3").records
    assert [r["session"] for r in records] == [1, 2, 3]
    for earlier, later in zip(records, records[1:], strict=False):
        assert later["sent_s"] >= earlier["end_s"] + 0.2 - 1e-4


def test_fail_marks_the_session_and_not_its_requests(play):
    result = play(f'ctx:send({ASK}) if ctx.index % 2 == 0 then ctx:fail("bad answer") end', "requests = 4")
    assert (result.summary["sessions"]["ok"], result.summary["sessions"]["failed"]) == (2, 2)
    assert result.summary["requests"]["failed"] == 0
    assert result.summary["metrics"]["session_time_ms"]["count"] == 2
    assert "2 x bad answer" in result.out


def test_a_session_fails_if_its_last_request_did(play):
    result = play(
        f"""
        local reply = ctx:send({{ prompt = "Hi", headers = {{ ["x-mock-fault"] = "503" }} }})
        assert(not reply.ok and reply.error.kind == "http" and reply.status == 503)
        if ctx.index == 1 then ctx:send({ASK}) end
        """,
        "requests = 3",
    )
    assert (result.summary["sessions"]["ok"], result.summary["sessions"]["failed"]) == (1, 2)
    assert result.summary["requests"]["errors"] == {"http": 3}


def test_recorded_values_are_figures_with_tags_and_leave_out_the_warm_up(play):
    result = play(
        f'ctx:send({ASK}) ctx:record("score", ctx.index, {{ odd = ctx.index % 2 }}) ctx:record("yes", true)',
        "concurrency = 1, requests = 4, warmup = { requests = 2 }",
        rest='thresholds = { "custom.score.max <= 4", "custom.score{odd=1}.mean > 2" }',
        expect=(1, 4),
    )
    assert (result.summary["custom"]["score"]["count"], result.summary["custom"]["yes"]["mean"]) == (4, 1)
    assert [(t["value"], t["pass"]) for t in result.summary["thresholds"]] == [(4, True), (2, False)]


def test_http_enters_no_figure(play, server):
    def answer(exchange):
        if exchange.path == "/tool":
            exchange.reply(201, {"sum": sum(exchange.json)}, {"X-Tool": "yes"})
        else:
            exchange.stream()

    stub = server(answer)
    result = play(
        f"""
        local got = ctx:http({{ path = "/tool", json = {{ 1, 2 }}, headers = {{ ["X-From"] = "me" }} }})
        assert(got.status == 201 and got.headers["x-tool"] == "yes" and bl.json.decode(got.body).sum == 3)
        assert(got.json.sum == 3 and ctx:http({{ url = "{stub.url}/none" }}).status == 404)
        ctx:send({ASK})
        """,
        url=stub.url,
    )
    assert result.summary["requests"]["sent"] == 1
    assert [r.headers["X-From"] for r in stub.requests if r.path == "/tool"] == ["me"]


def test_http_without_a_response_gives_status_0(play, server):
    gone = server()
    gone.stop()
    result = play(
        f'local got = ctx:http({{ url = "{gone.url}" }}) assert(got.status == 0 and got.error) ctx:send("a")'
    )
    assert "got no response" in result.err


def test_spawn_runs_beside_the_session(play):
    result = play("""
        local hedge
        ctx:spawn(function() hedge = ctx:send({ prompt = "b", max_tokens = 100, tags = { who = "hedge" } }) end)
        ctx:send({ prompt = "a", max_tokens = 2 })
        while not hedge do ctx:sleep("10ms") end
        ctx:record("hedged", hedge.output_tokens)
    """)
    assert result.summary["custom"]["hedged"]["max"] == 100
    assert result.summary["by_tag"]["who"]["hedge"]["requests"]["ok"] == 1
    assert result.records[1]["due_s"] == result.records[0]["due_s"]


def test_after_a_join_the_clock_is_the_latest_branchs(play):
    result = play("""
        local function branch(who, pause) return function(own)
          own:send({ prompt = "a", max_tokens = 2, tags = { who = who } })
          own:sleep(pause)
          return who, "more"
        end end
        local results = ctx:parallel({ branch("slow", 0.4), branch("quick", 0.1) })
        assert(results[1] == "slow" and results[2] == "quick" and #results == 2 and #ctx:wait({}) == 0)
        ctx:send({ prompt = "b", max_tokens = 2, tags = { who = "root" } })
    """)
    by = {record["tags"]["who"]: record for record in result.records}
    latest = max(by["slow"]["end_s"] + 0.4, by["quick"]["end_s"] + 0.1)
    assert by["root"]["due_s"] == pytest.approx(latest, abs=1e-5)
    assert [by[who]["turn"] for who in ("slow", "quick", "root")] == [1, 2, 3]
    assert "branches" not in result.err


def test_a_branchs_results_and_error_come_back(play):
    result = play(f"""
        local good = ctx:spawn(function() ctx:send({ASK}) return nil, 2 end)
        local bad = ctx:spawn(function() error("broken") end)
        local follower = ctx:spawn(function() return select(2, ctx:wait(good)) + 1 end)
        local ok, why = pcall(ctx.wait, ctx, {{ bad, follower }})
        assert(not ok and tostring(why):find("scenario.lua:4: broken"))
        assert(ctx:wait(follower) == 3 and select("#", ctx:wait(good)) == 2)
    """)
    assert result.summary["sessions"]["ok"] == 1


def test_a_joined_branch_that_failed_fails_the_session(play):
    result = play("""ctx:parallel({
        function() ctx:send({ prompt = "a", headers = { ["x-mock-fault"] = "429" } }) end,
        function() ctx:sleep(0.1) ctx:send("b") end })""")
    assert result.summary["sessions"]["failed"] == 1


def test_the_sessions_own_request_is_its_arrival(play):
    result = play("""
        local side = ctx:spawn(function() ctx:send({ prompt = "a", tags = { who = "branch" }, max_tokens = 2 }) end)
        ctx:send({ prompt = "b", tags = { who = "root" }, max_tokens = 2 })
        ctx:wait(side)
    """)
    assert [(r["tags"]["who"], r["pacing"]) for r in result.records] == [
        ("root", "burst"),
        ("branch", "turn"),
    ]


def test_a_dry_run_shows_the_first_requests_of_joined_branches(benchlua, scenario):
    path = scenario("""return bl.scenario({ load = { requests = 1 }, session = function(ctx)
      ctx:parallel({ function() ctx:send("a") ctx:send("later") end, function(own) own:send("b") end }) end })""")
    lines = benchlua("run", path, "--dry-run").lines
    assert [line["body"]["messages"][0]["content"] for line in lines] == ["a", "b"]


def test_what_a_session_spawned_ends_with_the_run(play):
    result = play(
        f"ctx:spawn(function() while true do ctx:send({ASK}) end end) ctx:sleep(0.3)", "requests = 2"
    )
    assert result.summary["complete"]
    assert result.summary["requests"]["ok"] == result.summary["requests"]["sent"] >= 2
    assert "before 2 of the branches" in str(result.summary["warnings"])


def test_setup_comes_before_the_probe_and_teardown_after_the_last_reply(play, server):
    stub = server(lambda e: e.stream(gap=0.05) if "chat" in e.path else e.reply(200, {}))
    hooks = """
        setup = function(ctx)
          ctx:http({ path = "/setup", body = "" })
          ctx:spawn(function() while true do ctx:sleep(0.02) ticks = (ticks or 0) + 1 end end)
        end,
        teardown = function(ctx) ctx:http({ path = "/teardown", body = "" }) ctx:record("ticks", ticks) end
    """
    result = play(f"ctx:send({ASK})", "requests = 2", url=stub.url, rest=hooks)
    assert [r.path for r in stub.requests] == ["/setup", *["/v1/chat/completions"] * 3, "/teardown"]
    assert stub.requests[-1].at - stub.requests[-2].at >= 0.1
    assert result.summary["custom"]["ticks"]["max"] >= 1


def test_a_teardown_that_raises_loses_no_result(play):
    result = play(f"ctx:send({ASK})", rest='teardown = function() error("undone") end', expect=2)
    assert "teardown failed" in result.err and "scenario.lua:3: undone" in result.err
    assert result.summary["requests"]["ok"] == 1


def test_a_session_that_raises_is_named_and_what_was_measured_is_kept(play, server):
    stub = server()
    result = play(
        f"ctx:send({ASK})\nif ctx.index == 3 then return ctx.item.missing end",
        "concurrency = 1, requests = 10",
        url=stub.url,
        rest='teardown = function(ctx) ctx:http({ path = "/teardown", body = "" }) end',
        expect=2,
    )
    assert "scenario.lua:3: attempt to index" in result.err and "traceback" not in result.err
    assert not result.summary["complete"]
    assert result.summary["requests"]["ok"] == 3
    assert stub.requests[-1].path == "/teardown"


@pytest.mark.parametrize(
    ("call", "words"),
    [
        ("ctx:send()", "not a table"),
        ("ctx:send({ max_tokens = 2 })", "prompt"),
        ('ctx:send({ prompt = "a", target = "other" })', "there is no target `other`"),
        ('ctx:send_all({ prompt = "a" })', "list of requests"),
        ('ctx.send({ prompt = "a" })', "ctx:send"),
        ('ctx.sleep("1s")', "ctx:sleep"),
        ('ctx:sleep("soon")', "ctx:sleep takes"),
        ("ctx:sleep(-1)", "ctx:sleep takes"),
        ("ctx:sleep(0 / 0)", "ctx:sleep takes"),
        ("ctx:sleep(math.huge)", "ctx:sleep takes"),
        ('ctx:record("a b", 1)', "needs a name"),
        ('ctx:record("a", nil)', "finite number"),
        ('ctx:http({ pth = "/a" })', "did you mean `path`"),
        ("ctx:spawn(3)", "takes a function"),
        ('ctx:spawn(function() error("lost") end)', "lost"),
        ("ctx:wait()", "what ctx:spawn gave"),
        ("ctx:wait({ 3 })", "what ctx:spawn gave"),
        ("ctx:parallel(print)", "list of functions"),
        ("local h h = ctx:spawn(function() ctx:sleep(0.5) ctx:wait(h) end) ctx:wait(h)", "for itself"),
        ('ctx:parallel({ function() ctx:send("a") error("joined") end })', "joined"),
        ('ctx:spawn(function() error("polled") end) while true do ctx:sleep(0.01) end', "polled"),
        ('ctx:spawn(function() ctx:send("a") error("orphan") end)', "orphan"),
        ("coroutine.yield()", "use ctx:sleep"),
        ('coroutine.wrap(function() ctx:send("a") end)()', "outside any coroutine"),
    ],
)
def test_a_misuse_is_named_with_its_line(play, call, words):
    error = play(call, expect=2).err
    assert "scenario.lua:2:" in error and words in error and "[benchlua/" not in error


def test_sessions_still_open_after_the_drain_fail(play):
    result = play(f'ctx:send({ASK}) if ctx.index == 1 then ctx:sleep("1h") end', "requests = 2, drain = 1")
    assert (result.summary["sessions"]["ok"], result.summary["sessions"]["failed"]) == (1, 1)


def test_ten_thousand_sessions_sleep_at_once(play, tmp_path):
    body = """
        asleep = (asleep or 0) + 1
        while asleep < 10000 do ctx:sleep(1) end
        if ctx.index % 1000 == 0 then ctx:send({ prompt = "Hi", max_tokens = 1 }) end
    """
    result = play(body, "requests = 10000", rest="max_in_flight = 10000")
    assert (result.summary["sessions"]["ok"], result.summary["requests"]["ok"]) == (10000, 10)
    assert sum(e["type"] == "session" for e in read_lines(tmp_path / "run/events.jsonl")) == 10000


def test_thinking_is_not_fed_back(benchlua, scenario, server):
    """Field case F47."""

    def think_then_answer(exchange):
        exchange.begin()
        for chunk in (
            chat_chunk(reasoning_content="R"),
            chat_chunk("A"),
            chat_chunk(finish="stop"),
            "[DONE]",
        ):
            exchange.event(chunk)
            time.sleep(0.001)
        exchange.end()

    stub = server(think_then_answer)
    path = scenario("""return bl.scenario({
        dataset = function() return { prompt = "Q1", turns = { "Q1", "Q2" } } end,
        session = bl.conversation(), load = { requests = 1 } })""")
    benchlua("run", path, "--url", stub.url)
    assert stub.requests[-1].json["messages"] == [
        {"role": "user", "content": "Q1"},
        {"role": "assistant", "content": "A"},
        {"role": "user", "content": "Q2"},
    ]


def test_a_study_keeps_the_length_of_a_sessions_made_up_text(benchlua, scenario, tmp_path):
    path = scenario("""return bl.scenario({ load = { requests = 1 },
        session = function(ctx) ctx:send({ prompt = ctx:text(50), max_tokens = 1 }) end })""")
    benchlua("run", path, "--mock", "--out", "alone")
    benchlua("run", path, "--mock", "--repeat", "2", "--out", "study")
    alone = read_summary(tmp_path / "alone")["tokens"]["input"]
    assert [p["summary"]["tokens"]["input"] for p in read_summary(tmp_path / "study")["points"]] == [
        alone
    ] * 2
