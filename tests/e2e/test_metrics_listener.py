"""The listener behind --metrics-listen, apart from what its page says."""

import re
import socket
import subprocess
import urllib.error
import urllib.request

import pytest
from harness import BINARY, clean_environment

ENDLESS = """return bl.scenario({ dataset = function() return { prompt = "Hi", max_tokens = 2 } end,
  load = { rate = 5, duration = "2m" } })"""


def test_it_answers_beside_idle_connections_and_names_a_taken_port(benchlua, scenario, server, tmp_path):
    words = ["run", str(scenario(ENDLESS)), "--url", server().url, "--metrics-listen"]
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with subprocess.Popen(
        [BINARY, *words, "127.0.0.1:0"],
        cwd=tmp_path,
        env=clean_environment(tmp_path),
        stderr=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        text=True,
    ) as process:
        try:
            url = next(
                filter(None, (re.search(r"http://\S+:(\d+)/metrics", line) for line in process.stderr))
            )
            idle = [socket.create_connection(("127.0.0.1", int(url[1]))) for _ in range(20)]
            with opener.open(url[0] + "?a=b", timeout=30) as page:
                assert "version=0.0.4" in page.headers["Content-Type"]
            with pytest.raises(urllib.error.HTTPError, match="404"):
                opener.open(url[0] + "x", timeout=30)
            assert "already in use" in benchlua(*words, f"127.0.0.1:{url[1]}", expect=2).err
            for connection in idle:
                connection.close()
        finally:
            process.kill()
