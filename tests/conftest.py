"""Fixtures for tests that use the built program as a user would."""

import os
import subprocess
from pathlib import Path

import pytest
from bench_runs import Bench
from harness import BINARY, ROOT, Result, clean_environment
from stub_server import StubServer


@pytest.fixture
def benchlua(tmp_path):
    """Runs the program in the test's folder. `expect` is an exit code, several, or None for any."""

    def run(*args, env=None, expect=0, timeout=120, **options):
        done = subprocess.run(
            [BINARY, *map(str, args)],
            cwd=options.pop("cwd", tmp_path),
            env=clean_environment(tmp_path, env),
            capture_output=True,
            timeout=timeout,
            check=False,
            **options,
        )
        result = Result(done.returncode, done.stdout.decode(), done.stderr.decode())
        allowed = (expect,) if isinstance(expect, int) else expect
        assert allowed is None or result.code in allowed, f"exit {result.code}\n{result.out}\n{result.err}"
        assert "Sanitizer" not in result.err, result.err
        return result

    return run


@pytest.fixture
def spawn(tmp_path):
    """Starts the program without waiting for it, and ends it with the test."""
    started = []

    def start(*args, env=None, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, **options}
        environment = clean_environment(tmp_path, env)
        started.append(subprocess.Popen([BINARY, *map(str, args)], cwd=tmp_path, env=environment, **options))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()
        for pipe in (process.stdout, process.stderr):
            if pipe:
                pipe.close()


@pytest.fixture
def mock(spawn):
    """Starts `benchlua mock` on a free port. The process that it returns has `url`."""

    def start(*flags):
        process = spawn("mock", "--port", "0", *flags, stderr=None)
        line = process.stdout.readline()
        assert line.startswith("listening on "), line
        process.url = line.split()[2]
        return process

    return start


@pytest.fixture
def server():
    """Starts a StubServer with a handler for its POSTs."""
    started = []

    def start(handler=None, **options):
        started.append(StubServer(handler, **options))
        return started[-1]

    yield start
    for stub in started:
        stub.stop()


@pytest.fixture
def scenario(tmp_path):
    """Writes a scenario file, in which `bl` is already defined on line 1."""

    def write(text, name="scenario.lua"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text('local bl = require("benchlua") ' + text)
        return path

    return write


@pytest.fixture
def shared():
    """The path of a sample beside the checkout; skips the test where there is none."""

    def find(name):
        path = Path(os.environ.get("BENCHLUA_SHARED", ROOT.parent / "shared")) / name
        if not path.exists():
            pytest.skip(f"needs the sample ../shared/{name}")
        return path

    return find


@pytest.fixture
def dry_run(benchlua, scenario):
    """Dry-runs a dataset, given as Lua source. The result also has `bodies` and `prompts`."""

    def run(dataset, *flags, load="", backend="openai-chat", **options):
        path = scenario(
            f'return bl.scenario({{ target = {{ backend = "{backend}", model = "mock" }},\n'
            f"dataset = {dataset},\nload = {{ {load} }} }})"
        )
        result = benchlua("run", path, "--mock", "--dry-run", "--salt", "1", *flags, **options)
        result.bodies = [line["body"] for line in result.lines]
        result.prompts = [
            b["messages"][-1]["content"] if "messages" in b else b.get("prompt") for b in result.bodies
        ]
        return result

    return run


@pytest.fixture
def bench(benchlua, mock, tmp_path):
    """Runs `benchlua bench`; see bench_runs.Bench."""
    return Bench(benchlua, mock, tmp_path)


@pytest.fixture
def socket_server():
    """Starts a SocketServer with a handler for its connections."""
    # Imported late, since tests/interop needs a newer `websockets` than the system's.
    from socket_server import SocketServer

    started = []

    def start(handler, **options):
        started.append(SocketServer(handler, **options))
        return started[-1]

    yield start
    for each in started:
        each.stop()
