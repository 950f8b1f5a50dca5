"""A name with several addresses. The name is in a hosts file that only the client sees."""

import contextlib
import json
import socket
import subprocess

import pytest
from harness import BINARY, clean_environment
from stub_server import StubServer

HOSTS = ("127.0.0.2", "127.0.0.3")


@pytest.fixture
def run(tmp_path):
    (tmp_path / "hosts").write_text("".join(f"{host} replicas.test\n" for host in HOSTS))
    apart = ["unshare", "-rm", "sh", "-c", 'mount --bind hosts /etc/hosts && exec "$@"', "-"]
    if subprocess.run([*apart, "true"], cwd=tmp_path, capture_output=True, check=False).returncode:
        pytest.skip("needs a mount namespace of its own")

    def start(port, spread, libcurl="0"):
        (tmp_path / "s.lua").write_text(f"""return require("benchlua").scenario({{
          target = {{ url = "http://replicas.test:{port}", model = "m", tokenizer = false, spread = {spread} }},
          dataset = function() return "Hi" end, load = {{ requests = 9, concurrency = 1 }} }})""")
        done = subprocess.run(
            [*apart, BINARY, "run", "s.lua", "--out", "out"],
            cwd=tmp_path,
            env=clean_environment(tmp_path, {"BENCHLUA_LIBCURL": libcurl}),
            capture_output=True,
            text=True,
            timeout=60,
            check=False,
        )
        assert json.loads((tmp_path / "out/summary.json").read_text())["requests"]["ok"] == 9, done.stderr
        done.target = json.loads((tmp_path / "out/run.json").read_text())["scenario"]["targets"]["default"]
        return done

    return start


@pytest.mark.parametrize("libcurl", ["0", "1"])
@pytest.mark.parametrize(("spread", "counts"), [("false", [0, 10]), ("true", [5, 5])])
def test_load_goes_to_one_address_and_the_run_says_so_or_is_spread(run, libcurl, spread, counts):
    first = StubServer(None, host=HOSTS[0])
    second = StubServer(None, host=HOSTS[1], port=first.port)
    with contextlib.ExitStack() as stack:
        stack.callback(first.stop)
        stack.callback(second.stop)
        done = run(first.port, spread, libcurl)
    assert sorted([len(first.requests), len(second.requests)]) == counts
    assert ("target.spread" in done.stderr) == (spread == "false")
    assert sorted(done.target["addresses"]) == list(HOSTS)
    assert "2 addresses" in " ".join(done.stdout.split())


@pytest.mark.parametrize("spread", ["false", "true"])
@pytest.mark.parametrize("silent", [False, True], ids=["refuses", "silent"])
@pytest.mark.parametrize("live", [0, 1])
def test_a_dead_address_is_passed_over(run, server, live, silent, spread):
    stub = server(host=HOSTS[live])
    with socket.socket() as dead, socket.socket() as filler:
        dead.bind((HOSTS[1 - live], stub.port))
        if silent:  # A full queue ignores further connections.
            dead.listen(0)
            filler.connect(dead.getsockname())
        run(stub.port, spread)
    assert len(stub.requests) == 10
