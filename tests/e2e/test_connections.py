"""URLs, keys, proxies and TLS, as real deployments have them."""

import base64
import contextlib
import hashlib
import hmac
import json
import os
import shutil
import socket
import subprocess
import time

import pytest
from certificates import certificate, server_context
from exchanges import after_probe, all_output, measure
from harness import wait_until

KEY = "sk-made/up+7q4zx81kw5"


@pytest.fixture
def run(benchlua, tmp_path):
    return lambda url, *flags, **options: measure(benchlua, tmp_path, url, *flags, **options)


@pytest.mark.parametrize("base", ["/gw", "/gw/", "/gw/v1", "/gw/v1/", "/gw/v1/chat/completions"])
def test_the_base_path_is_kept(run, server, base):
    stub = server()
    run(stub.url + base)
    assert {request.path for request in stub.requests} == {"/gw/v1/chat/completions"}
    assert stub.gets[0].path == "/gw/v1/models"


def test_the_urls_query_is_kept_beside_the_backends(run, server):
    stub = server()
    run(stub.url + "/?team=a", backend="azure", model="d")
    path, query = stub.requests[-1].path.split("?")
    assert path == "/openai/deployments/d/chat/completions"
    assert sorted(query.split("&")) == ["api-version=2024-10-21", "team=a"]


def test_ipv6(run, server):
    try:
        stub = server(host="::1")
    except OSError:
        pytest.skip("needs IPv6 on loopback")
    assert run(stub.url).record["ok"]


@pytest.mark.parametrize("host", ["127.0.0.1", "::1"])
def test_a_name_with_two_addresses_reaches_the_one_that_listens(run, server, host):
    try:
        stub = server(host=host)
    except OSError:
        pytest.skip("needs IPv6 on loopback")
    result = run(f"http://localhost:{stub.port}", load={"requests": 8})
    assert result.summary["requests"]["ok"] == 8


def test_a_unix_socket(run, spawn, tmp_path_factory):
    path = tmp_path_factory.mktemp("s") / "s"
    spawn("mock", "--port", 0, "--unix", path, "--ttft", "50ms", "--itl", 0).stdout.readline()
    record = run("http://localhost", unix_socket=path).record
    assert (record["ok"], record["output_tokens"]) == (True, 16)
    assert record["ttft_ms"] >= 50


@pytest.mark.skipif(not shutil.which("nginx"), reason="needs nginx")
def test_http2_without_tls_serves_every_request(run, server, tmp_path_factory):
    home = tmp_path_factory.mktemp("n")
    folders = "".join(
        f"{kind}_temp_path {home};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    (home / "conf").write_text(f"""daemon off; master_process off; pid {home}/pid; events {{}}
      http {{ access_log off; {folders}
        server {{ listen unix:{home}/s http2; location / {{ proxy_pass {server().url}; }} }} }}""")
    with subprocess.Popen(["nginx", "-e", home / "log", "-c", home / "conf"]) as nginx:
        try:
            wait_until((home / "pid").exists)
            result = run(
                "http://localhost", unix_socket=home / "s", http2=True, load={"requests": 8, "concurrency": 2}
            )
        finally:
            nginx.terminate()
    assert [(record["ok"], record["http_version"]) for record in result.records] == [(True, 2)] * 8


def test_programs_that_the_script_starts_have_the_users_priority(benchlua, scenario, server, tmp_path):
    path = scenario(f"""local function note()
        os.execute("nice >> seen")
        io.popen("nice >> seen"):close()
        os.execute("cut -d ' ' -f 19 /proc/$PPID/stat >> script; grep SigBlk /proc/self/status >> blocked")
      end
      return bl.scenario({{ target = "{server().url}", setup = note, teardown = note,
        dataset = function() return "Hi" end, load = {{ requests = 1 }} }})""")
    benchlua("run", path, "--out", "out")
    assert (tmp_path / "seen").read_text().split() == [str(os.nice(0))] * 4
    assert (tmp_path / "script").read_text().split() == [str(min(os.nice(0) + 5, 19))] * 2
    assert set((tmp_path / "blocked").read_text().split()) == {"SigBlk:", "0" * 16}


def test_workers_of_a_later_run_start_at_the_users_priority(benchlua, scenario, server, tmp_path):
    path = scenario(f"""return bl.scenario({{ target = "{server().url}", dataset = function() return "Hi" end,
      setup = function() os.execute("nice >> seen") end, load = {{ requests = 2, concurrency = 2 }} }})""")
    benchlua("sweep", path, "--over", "concurrency=2,4", "--workers", 2, "--out", "out", expect=(0, 4))
    seen = (tmp_path / "seen").read_text().split()
    assert len(seen) >= 2 and set(seen) == {str(os.nice(0))}


def test_no_key_means_no_header(run, server):
    stub = server()
    run(stub.url)
    run(stub.url, env={"OPENAI_API_KEY": ""})
    assert not any("Authorization" in request.headers for request in stub.requests + stub.gets)


@pytest.mark.parametrize(
    ("backend", "variable", "header", "value"),
    [
        ("openai-chat", "OPENAI_API_KEY", "Authorization", "Bearer " + KEY),
        ("azure", "AZURE_OPENAI_API_KEY", "api-key", KEY),
        ("anthropic", "ANTHROPIC_API_KEY", "x-api-key", KEY),
        ("gemini", "GEMINI_API_KEY", "x-goog-api-key", KEY),
    ],
)
def test_a_backend_sends_its_own_key_and_no_other(run, server, backend, variable, header, value):
    stub = server()
    run(
        stub.url, backend=backend, model="m", env={"OPENAI_API_KEY": "sk-another", variable: KEY}, expect=None
    )
    assert stub.requests[0].headers[header] == value
    assert "sk-another" not in str(stub.requests[0].headers)


def echo_credentials(exchange):
    """Fails in a different way each time, always quoting what it was sent."""
    sent = f"{exchange.headers} {exchange.path}".replace("\n", " ")
    if exchange.number % 3 == 1:
        exchange.reply(401, {"error": {"message": sent}}, {"X-Echo": sent})
        return
    exchange.begin()
    exchange.event({"error": sent} if exchange.number % 3 else sent)
    exchange.end()


BASIC = base64.b64encode(f"user:{KEY}".encode()).decode()
QUOTED = KEY.replace("/", "%2F").replace("+", "%2B")
WAYS_TO_GIVE_A_KEY = {
    "variable": {"env": {"OPENAI_API_KEY": KEY}},
    "flag": {"flags": ["--api-key", KEY]},
    "header flag": {"flags": ["--header", f"Authorization: Bearer {KEY}"]},
    "source": {"lua": f'given.target.api_key = "{KEY}"'},
    "source header": {"lua": f'given.target.headers = {{ ["X-Api-Key"] = "{KEY}" }}'},
    "parameter": {"lua": 'given.target.api_key = bl.param("k", "", "the key")', "flags": ["-p", f"k={KEY}"]},
    "sign": {"lua": f'given.target.sign = function(http) http.headers.Authorization = "Bearer {KEY}" end'},
    "user in the URL": {"url": f"http://user:{QUOTED}@%s"},
    "query": {"url": f"http://%s/?key={QUOTED}"},
}


@pytest.mark.parametrize("way", WAYS_TO_GIVE_A_KEY)
@pytest.mark.parametrize("handler", [echo_credentials, after_probe(echo_credentials)], ids=["probe", "load"])
def test_a_key_reaches_the_server_and_no_output(run, server, way, handler):
    stub = server(handler)
    options = dict(WAYS_TO_GIVE_A_KEY[way])
    url = options.pop("url", "http://%s").replace("%s", f"127.0.0.1:{stub.port}")
    flags = [*options.pop("flags", []), "--trace-http"]
    result = run(url, *flags, load={"requests": 3}, expect=3, **options)
    sent = f"{stub.requests[-1].headers} {stub.requests[-1].path}"
    assert any(spelling in sent for spelling in (KEY, QUOTED, BASIC))
    output = all_output(result)
    assert "7q4zx81kw5" not in output
    assert BASIC not in output


def test_headers_of_the_target_the_flag_and_the_request(run, server):
    stub = server()
    item = {"prompt": "Hi", "headers": {"x-b": "request"}}
    run(
        stub.url,
        "--header",
        "X-C: flag",
        items=[item],
        headers={"X-A": "target", "X-B": "target", "X-C": "target"},
    )
    headers = stub.requests[-1].headers
    assert [headers.get_all(name) for name in ("X-A", "X-B", "X-C")] == [["target"], ["request"], ["flag"]]


@pytest.mark.parametrize(
    "options",
    [
        {"headers": {"X-A": "a\r\nX-Injected: 1"}},
        {"items": [{"prompt": "Hi", "headers": {"X-A": "a\nX-Injected: 1"}}]},
        {"api_key": "a-key\nX-Injected: 1"},
        {"lua": 'given.target.sign = function(http) http.headers["X-A"] = "a\\nX-Injected: 1" end'},
    ],
)
def test_a_line_break_in_a_header_is_refused(run, server, options):
    stub = server()
    assert "line break" in run(stub.url, expect=2, **options).err
    assert not stub.requests


def test_sign_sees_what_is_sent(run, server):
    stub = server()
    lua = """given.target.sign = function(http)
      local signed = http.method .. http.url .. (http.body or "")
      http.headers["X-Signed"] = bl.hex(bl.hmac_sha256("secret", signed))
    end"""
    run(stub.url + "/gw", lua=lua, extra={"user": "u"}, load={"requests": 3})
    for method, requests in (("POST", stub.requests), ("GET", stub.gets[:1])):
        for request in requests:
            signed = (method + stub.url + request.path).encode() + (request.body or b"")
            assert request.headers["X-Signed"] == hmac.new(b"secret", signed, hashlib.sha256).hexdigest()
    assert len(stub.requests) == 4


def test_a_redirect_is_named_and_not_followed(run, server):
    elsewhere = server()
    stub = server(
        lambda exchange: exchange.reply(307, b"", {"Location": elsewhere.url + "/v1/chat/completions"})
    )
    assert elsewhere.url in run(stub.url, expect=3).err
    assert not elsewhere.requests


def test_an_unknown_certificate_is_named_at_once_and_can_be_trusted(run, server, tmp_path):
    own = certificate(tmp_path, "server")
    stub = server(tls=server_context(own))
    started = time.monotonic()
    refused = run(stub.url, "--wait-ready", "100s", expect=3)
    assert time.monotonic() - started < 50
    assert all(word in refused.err for word in ("certificate", "cacert", "insecure"))
    assert run(stub.url, cacert=own.cert).record["ok"]
    assert run(stub.url, insecure=True).record["ok"]
    assert run(stub.url, "--insecure").record["ok"]


def test_a_trusted_certificate_for_another_host_is_refused(run, server, tmp_path):
    own = certificate(tmp_path, "server", hosts="DNS:other.invalid")
    stub = server(tls=server_context(own))
    assert "certificate" in run(stub.url, cacert=own.cert, expect=3).err
    assert not stub.requests


def test_a_client_certificate(run, server, tmp_path):
    own, client = certificate(tmp_path, "server"), certificate(tmp_path, "client")
    stub = server(tls=server_context(own, clients=client))
    run(stub.url, cacert=own.cert, expect=3)
    assert not stub.requests
    assert run(stub.url, cacert=own.cert, cert=f"../{client.cert.name}", key=client.key).record["ok"]


@pytest.mark.parametrize("field", ["cacert", "cert"])
def test_a_missing_certificate_file_is_named(run, server, field):
    assert "nowhere.pem" in run(server().url.replace("http", "https"), expect=2, **{field: "nowhere.pem"}).err


def test_tls_does_not_merge_the_times_of_tokens(run, server, tmp_path):
    own = certificate(tmp_path, "server")
    stub = server(lambda exchange: exchange.stream(first=0.1, gap=0.1), tls=server_context(own))
    record = run(stub.url, cacert=own.cert).record
    assert record["ttft_ms"] >= 100
    assert min(record["itl_ms"]) > 0
    assert record["e2el_ms"] >= 300


def test_https_to_a_plain_server_says_so(run, server):
    assert "http://" in run(server().url.replace("http", "https"), expect=3).err


@pytest.mark.parametrize("variable", ["HTTP_PROXY", "http_proxy", "ALL_PROXY"])
def test_a_proxy_from_the_environment_is_used_and_named(run, server, variable):
    origin, proxy = server(), server()
    env = {variable: f"http://user:proxy-password@127.0.0.1:{proxy.port}"}
    result = run(origin.url, env=env)
    assert {request.path for request in proxy.requests} == {origin.url + "/v1/chat/completions"}
    assert proxy.requests[-1].headers["Proxy-Authorization"]
    assert not origin.requests + origin.gets
    assert f"127.0.0.1:{proxy.port}" in result.out
    assert f"127.0.0.1:{proxy.port}" in (result.folder / "report.html").read_text()
    assert "proxy-password" not in all_output(result)


@pytest.mark.parametrize("exempt", ["127.0.0.1", "example.invalid, 127.0.0.0/8", "*"])
def test_no_proxy_goes_direct(run, server, exempt):
    origin, proxy = server(), server()
    result = run(origin.url, env={"HTTP_PROXY": proxy.url, "NO_PROXY": exempt})
    assert (len(origin.requests), proxy.requests + proxy.gets) == (2, [])
    assert proxy.url not in result.out


def test_a_dead_proxy_is_blamed(run, server):
    with contextlib.closing(socket.socket()) as unlistening:
        unlistening.bind(("127.0.0.1", 0))
        proxy = f"http://127.0.0.1:{unlistening.getsockname()[1]}"
        assert "proxy" in run(server().url, env={"http_proxy": proxy}, expect=3).err


@pytest.mark.parametrize("key", ["token", "1000"])
def test_a_short_key_is_masked_without_damage_to_the_results(run, server, key):
    stub = server(after_probe(echo_credentials))
    items = [{"prompt": "Hi", "max_tokens": 1000}]
    result = run(stub.url, "--json", items=items, api_key=key, expect=3)
    assert json.loads(result.out) == result.summary
    assert "Bearer [redacted]" in result.record["error"]["message"]


def test_keys_that_change_with_every_request_reach_no_output(run, server):
    items = [{"prompt": "Hi", "headers": {"X-Api-Key": f"{KEY}-{n}-end"}} for n in range(600)]
    result = run(server(after_probe(echo_credentials)).url, items=items, load={"requests": 600}, expect=3)
    assert KEY not in all_output(result)


@pytest.mark.parametrize(
    "spell",
    [
        lambda key: key.replace("/", "%2f").replace("+", "%2B"),
        lambda key: key.replace("/", "\\/").replace("+", "\\u002B"),
        lambda key: key.replace("/", "&#x2F;").replace("+", "&#43;"),
    ],
)
def test_a_key_is_masked_however_its_echo_is_escaped(run, server, spell):
    def echo(exchange):
        exchange.begin()
        exchange.write(f'data: {{"error": "bad key {spell(KEY)}"}}\n\n')
        exchange.end()

    assert "7q4zx81kw5" not in all_output(run(server(after_probe(echo)).url, api_key=KEY, expect=3))


@pytest.mark.parametrize(
    ("lua", "code"),
    [
        ('target.api_key = os.getenv("HOME") or "%s"', 0),
        ('local keys = { "%s" }', 0),
        ('target.extra = { api_key = "%s" }', 0),
        ('local tenants = { "%s" } headers = function() return { ["x-api-key"] = tenants[1] } end', 0),
        ('target.api_key = "%s\n', 2),
        ('target.url = "http://bob:%s@127.0.0.1:1/"', 2),
    ],
)
def test_a_key_in_the_scenario_reaches_no_output(benchlua, scenario, server, tmp_path, lua, code):
    path = scenario(f"""local target, headers = {{ url = "{server().url}" }}, function() end {lua % KEY}
      return bl.scenario({{ target = target, load = {{ requests = 2, concurrency = 1 }}, session = function(ctx)
        ctx:send("Hi") ctx:send({{ prompt = "Hi", headers = headers() }}) end }})""")
    result = benchlua("run", path, "--trace-http", "--out", "out", expect=code)
    stored = "".join(file.read_text() for file in tmp_path.glob("out/*"))
    assert "7q4zx81kw5" not in result.out + result.err + stored
