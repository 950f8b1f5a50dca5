"""The WebSocket link, against a server on Python's `websockets`."""

import asyncio
import json
import re
import signal
import socket as sockets
import struct

import pytest
from certificates import certificate, server_context
from exchanges import all_output, measure
from harness import ROOT, read_records, read_summary, wait_until
from socket_server import BACKEND, finish, write_wav

KEY = "sk-made-up-0123456789abcdef"


@pytest.fixture
def talk(benchlua, socket_server, tmp_path):
    """Sends one request to a server that answers the probe well, and then runs `handler`."""

    def run(handler, *flags, secure=False, lua="", **fields):
        options = {}
        if secure:
            own = certificate(tmp_path, "server")
            options["ssl"], fields["cacert"] = server_context(own), own.cert
        server = socket_server(handler, probe=finish, **options)
        done = measure(
            benchlua, tmp_path, server.url, *flags, lua=lua + BACKEND, **{"expect": None, **fields}
        )
        done.server = server
        return done

    return run


def session_of(scenario, url, body, load="requests = 1", target=""):
    return scenario(
        f'local given = {{ target = {{ url = "{url}", {target} }} }} {BACKEND}\n'
        f'return bl.scenario({{ target = given.target, dataset = function() return "hi" end, load = {{ {load} }},\n'
        f"session = function(ctx) {body} end }})"
    )


@pytest.mark.parametrize("secure", [False, True], ids=["ws", "wss"])
def test_fragments_pings_and_large_messages(talk, secure):
    large = "é" * 200_000

    async def handler(socket):
        assert await socket.recv() == large
        assert await socket.recv() == b"bytes"
        await (await socket.ping(b"there?"))
        await socket.send(['{"te', 'xt": "a', '"}'])
        await socket.send(b"\x00\xff")
        await finish(socket, large)

    run = talk(handler, secure=secure, items=[{"prompt": "", "send": [{"text": large}, {"binary": "bytes"}]}])
    assert run.reply["text"] == "a00ff" + large
    assert (run.record["status"], len(run.record["itl_ms"])) == (101, 2)
    assert run.record["connect_ms"] > 0 and len(run.record["message_lag_ms"]) == 2
    wait_until(lambda: run.server.sockets[1].close_code)
    assert run.server.sockets[1].close_code == 1000


def test_messages_leave_in_order_of_time_while_the_script_is_busy(
    benchlua, scenario, socket_server, tmp_path
):
    heard, busy = [], tmp_path / "all heard"

    async def handler(socket):
        heard.extend([await socket.recv() for _ in range(4)])
        busy.touch()
        await finish(socket)

    body = f"""ctx:spawn(function()
      ctx:send({{ send = {{ {{ text = "d", at = 0.6 }}, {{ text = "a" }}, {{ text = "b", at = "200ms" }}, {{ text = "c", at = 0.2 }} }} }})
    end)
    ctx:sleep(0.01) ctx:sleep(0.01)
    os.execute([[until test -e "{busy}"; do sleep 0.05; done]])
    ctx:sleep(0.01)"""
    benchlua(
        "run",
        session_of(scenario, socket_server(handler, probe=finish).url, body),
        "--out",
        "out",
        expect=None,
    )
    (record,) = read_records(tmp_path / "out")
    assert heard == list("abcd")
    assert record["ttft_ms"] >= 600 and min(record["message_lag_ms"]) >= 0


def test_a_backend_answers_a_message_at_once_or_later(talk):
    async def handler(socket):
        await socket.recv()
        await socket.send(json.dumps({"answer": {"text": "now"}, "text": "a"}))
        assert await socket.recv() == "now"
        await socket.send(json.dumps({"answer": {"text": "later", "at": 0.2, "starts": "interrupt_latency"}}))
        assert await socket.recv() == "later"
        await asyncio.sleep(0.1)
        await finish(socket)

    record = talk(handler).record
    assert record["interrupt_latency_ms"] >= 99 and len(record["message_lag_ms"]) == 3
    assert record["e2el_ms"] - record["ttft_ms"] - record["interrupt_latency_ms"] >= 199.9


def test_a_session_keeps_its_connection_and_answers_pings_between_turns(
    benchlua, scenario, socket_server, tmp_path
):
    async def handler(socket):
        async for message in socket:
            await finish(socket, str(json.loads(message)["turn"]))
            await (await socket.ping())

    server = socket_server(handler)
    body = """local said = ctx:send("a").text .. ctx:send("b").text .. ctx:send({ prompt = "c", close = true }).text
      local both = ctx:send_all({ "d", "e" })
      assert(said .. both[1].text .. both[2].text .. ctx:send("f").text == "123112")"""
    benchlua(
        "run",
        session_of(scenario, server.url, body, "requests = 2, concurrency = 1"),
        "--out",
        "out",
        expect=(0, 4),
    )
    records = read_records(tmp_path / "out")
    assert ["connect_ms" in record for record in records] == [True, False, False, True, True, False] * 2
    assert all(record["ok"] for record in records) and len(server.sockets) == 1 + 2 * 3


def test_a_close_between_turns_fails_the_next_turn_only(benchlua, scenario, socket_server, tmp_path):
    async def handler(socket):
        await socket.recv()
        await finish(socket)
        await socket.close(4000, "expired")

    path = session_of(
        scenario, socket_server(handler).url, 'ctx:send("a") ctx:sleep(0.1) ctx:send("b") ctx:send("c")'
    )
    benchlua("run", path, "--out", "out", expect=None)
    first, second, third = read_records(tmp_path / "out")
    assert first["ok"] and third["ok"] and "connect_ms" in third
    assert second["error"]["code"] == "close_code" and "4000: expired" in second["error"]["message"]


def closes(code, reason=""):
    return lambda socket: socket.close(code, reason)


def writes(data):
    async def write(socket):
        socket.transport.write(data)

    return write


async def resets(socket):
    own = socket.transport.get_extra_info("socket")
    own.setsockopt(sockets.SOL_SOCKET, sockets.SO_LINGER, struct.pack("ii", 1, 0))
    socket.transport.abort()


async def cuts_a_frame(socket):
    socket.transport.write(b"\x81\x10half")
    socket.transport.close()


SMALL = {"max_frame_bytes": 1024}
ENDINGS = {
    "normal close": (closes(1000), {}, "truncated", "cut_short", "code 1000"),
    "error close": (closes(1011, f"bad {KEY}"), {}, "server", "close_code", "code 1011: bad"),
    "reset": (resets, {}, "truncated", "cut_short", "without a close frame"),
    "half a frame": (cuts_a_frame, {}, "truncated", "cut_short", "without a close frame"),
    "large message": (lambda socket: socket.send("x" * 1025), SMALL, "malformed", "frame_too_large", "max_frame_bytes"),
    "large in fragments": (lambda socket: socket.send(["x" * 600] * 2), SMALL, "malformed", "frame_too_large", ""),
    "huge length": (writes(b"\x82\x7f\x7f" + b"\xff" * 7 + b"x"), {}, "malformed", "frame_too_large", ""),
    "large reply": (lambda socket: socket.send(b"x" * 2000), {"max_reply_bytes": 1024}, "malformed", "reply_too_large", ""),
    "not UTF-8": (writes(b"\x81\x01\xff"), {}, "malformed", "not_websocket", "UTF-8"),
    "masked": (writes(b"\x81\x81abcdx"), {}, "malformed", "not_websocket", "protocol"),
    "unknown opcode": (writes(b"\x83\x00"), {}, "malformed", "not_websocket", "protocol"),
    "not JSON": (lambda socket: socket.send("oops"), {}, "malformed", None, "not JSON"),
    "bad answer": (lambda socket: socket.send('{"answer": {"txt": 1}}'), {}, "malformed", None, "`txt`"),
}  # fmt: skip


@pytest.mark.parametrize("name", ENDINGS)
def test_each_bad_ending_has_its_cause(talk, name):
    act, target, kind, code, words = ENDINGS[name]

    async def handler(socket):
        assert socket.request_headers["Authorization"] == f"Bearer {KEY}"
        await socket.recv()
        await socket.send('{"text": "a"}')
        await act(socket)

    run = talk(handler, "--trace-http", api_key=KEY, **target)
    error = run.record["error"]
    assert (error["kind"], error.get("code")) == (kind, code) and words in error["message"]
    assert KEY not in all_output(run)


def test_a_normal_close_ends_a_reply_that_has_no_end_marker(talk):
    async def handler(socket):
        await socket.send('{"text": "a"}')
        await socket.close()

    assert talk(handler, lua="given.end_marker = false ").reply["ok"]


def test_pings_do_not_put_off_the_idle_timeout_and_our_own_sends_do(talk):
    async def handler(socket):
        while True:
            await (await socket.ping())
            await asyncio.sleep(0.1)

    send = [{"text": "a", "at": i / 10} for i in range(5)]
    record = talk(handler, idle_timeout=1, items=[{"prompt": "", "send": send}]).record
    assert record["error"]["code"] == "idle_timeout" and record["end_s"] - record["sent_s"] > 1.399


def test_a_cancelled_turn_hangs_up(talk):
    run = talk(lambda socket: socket.send('{"text": "a"}'), items=[{"prompt": "", "cancel": {"frames": 1}}])
    assert run.record["cancelled"] and run.record["ttft_ms"] is not None


def test_late_messages_make_the_run_invalid(spawn, scenario, socket_server, tmp_path):
    async def handler(socket):
        await socket.recv()
        client.send_signal(signal.SIGSTOP)
        await asyncio.sleep(1.7)
        client.send_signal(signal.SIGCONT)
        for _ in range(20):
            await socket.recv()
        await finish(socket)

    body = 'local send = { { text = "" } } for i = 1, 20 do send[i + 1] = { text = "a", at = 1.5 } end ctx:send({ send = send })'
    client = spawn(
        "run", session_of(scenario, socket_server(handler, probe=finish).url, body), "--out", "out"
    )
    client.communicate(timeout=120)
    summary = read_summary(tmp_path / "out")
    assert summary["client"]["late_messages"] >= 20 and summary["client"]["message_lag_ms"]["p50"] > 150
    assert any("WebSocket messages" in reason for reason in summary["verdict"]["reasons"])


UPGRADED = "HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"


@pytest.mark.parametrize(
    ("response", "words"),
    [
        ('HTTP/1.1 401 No\r\nContent-Length: 19\r\n\r\n{"error":"bad key"}', "HTTP 401: bad key"),
        ("HTTP/1.1 302 Found\r\nLocation: /there\r\nContent-Length: 0\r\n\r\n", "/there"),
        ("HTTP/1.1 200 OK\r\n\r\n<html>\n", "HTTP 200 and opened no WebSocket"),
        (UPGRADED + "Sec-WebSocket-Accept: wrong\r\n\r\n", "does not answer our key"),
        ("SSH-2.0\r\n", "not valid HTTP"),
        ("", "closed the connection"),
    ],
    ids=["401", "redirect", "200", "wrong key", "not HTTP", "nothing"],
)
def test_a_refused_upgrade_fails_the_probe(spawn, scenario, response, words):
    with sockets.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(60)
        client = spawn("run", session_of(scenario, f"ws://127.0.0.1:{listener.getsockname()[1]}", ""))
        with listener.accept()[0] as connection:
            assert connection.recv(65536).startswith(b"GET /talk ")
            connection.sendall(response.encode())
        errors = client.communicate(timeout=120)[1]
    assert client.returncode == 3 and words in errors


@pytest.mark.parametrize(
    ("target", "words"),
    [
        ('proxy = "http://127.0.0.1:1"', "a proxy"),
        ("http2 = true", "HTTP/2"),
        ('unix_socket = "s"', "a Unix socket"),
    ],
)
def test_what_is_not_supported_is_refused_by_name(benchlua, scenario, target, words):
    path = session_of(scenario, "ws://127.0.0.1:1", "", target=target)
    assert f"not supported over {words}" in benchlua("run", path, "--dry-run", expect=2).err


def test_an_http_backend_refuses_a_websocket_url(benchlua):
    assert "--backend openai-realtime" in benchlua("run", "ws://127.0.0.1:1", "--dry-run", expect=2).err


def test_the_guides_backend(benchlua, socket_server, tmp_path):
    guide = (ROOT / "docs/guides/add-a-protocol.md").read_text()
    for name in ("backends/agent.lua", "call.lua"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(re.search(rf"```lua\n(-- {name}\n.*?)```", guide, re.DOTALL)[1])
    assert len((tmp_path / "backends/agent.lua").read_text().splitlines()) < 60
    speech, turns = bytes(range(64)) * 50, []
    (tmp_path / "datasets").mkdir()
    write_wav(tmp_path / "datasets/question.wav", speech, rate=16000)

    async def handler(socket):
        assert json.loads(await socket.recv())["type"] == "hello"
        heard = b""
        async for message in socket:
            if isinstance(message, bytes):
                heard += message
                continue
            assert json.loads(message) == {"type": "end_of_speech"}
            await socket.send('{"type": "ping", "id": 7}')
            assert json.loads(await socket.recv()) == {"type": "pong", "id": 7}
            for _ in range(3):
                await asyncio.sleep(0.03)
                await socket.send(bytes(640))
            await socket.send('{"type": "done", "text": "Noon."}')
            turns.append(heard)
            heard = b""

    server = socket_server(handler)
    benchlua(
        "run",
        "call.lua",
        "--backend",
        "agent",
        "--url",
        server.url,
        "--requests",
        2,
        "--out",
        "out",
        expect=(0, 4),
    )
    records = read_records(tmp_path / "out")
    assert turns == [speech] * 5 and len(server.sockets) == 3
    assert all(
        record["response_latency_ms"] >= 29 and record["quantities"]["audio_s"] == 0.06 for record in records
    )
