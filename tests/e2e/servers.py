"""Starts real servers on loopback for a test, and stops them."""

import contextlib
import os
import random
import shutil
import signal
import socket
import subprocess
import time
import urllib.request
from pathlib import Path

import pytest
from harness import ROOT

NGINX = """
daemon off; master_process off; pid nginx.pid; error_log stderr;
events {{}}
http {{
  log_format seen "$connection $server_protocol $uri";
  access_log access.log seen;
  client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp; uwsgi_temp_path temp; scgi_temp_path temp;
  server {{ listen 127.0.0.1:{ready}; return 200; }}
  server {{ {server} }}
}}"""
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def script(name, *arguments):
    """Runs one of scripts/ that installs something, and returns the folder that it prints."""
    done = subprocess.run(
        [ROOT / "scripts" / name, *arguments], stdout=subprocess.PIPE, text=True, check=True
    )
    return Path(done.stdout.strip())


def free_port():
    """One below the range that the kernel hands out, where any client could take it while a server starts."""
    while True:
        with socket.socket() as probe, contextlib.suppress(OSError):
            probe.bind(("127.0.0.1", random.SystemRandom().randrange(20_000, 32_768)))
            return probe.getsockname()[1]


def answers(url):
    try:
        with DIRECT.open(url, timeout=5):
            return True
    except OSError:
        return False


@contextlib.contextmanager
def serving(command, ready_url, log, env=None, patience_s=300):
    """Runs the command, in a process group of its own, from when ready_url answers."""
    with log.open("wb") as output:
        process = subprocess.Popen(
            [str(word) for word in command],
            stdout=output,
            stderr=subprocess.STDOUT,
            env={**os.environ, **(env or {})},
            start_new_session=True,
        )
    try:
        deadline = time.monotonic() + patience_s
        while not answers(ready_url):
            if process.poll() is not None or time.monotonic() > deadline:
                pytest.fail(f"{command[0]} did not start:\n{log.read_text(errors='replace')[-3000:]}")
            time.sleep(0.2)
        yield
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def nginx(folder, server):
    """Runs nginx in `folder`, with the directives of one server block."""
    ready = free_port()
    (folder / "nginx.conf").write_text(NGINX.format(ready=ready, server=server))
    command = [shutil.which("nginx") or "/usr/sbin/nginx", "-e", "stderr", "-p", folder, "-c", "nginx.conf"]
    return serving(command, f"http://127.0.0.1:{ready}", folder / "nginx.log")
