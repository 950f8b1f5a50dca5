"""Starts the vLLM servers that the chosen tests need, once each."""

import contextlib
import functools
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import gateways
import pytest
from harness import ROOT
from servers import free_port, script, serving
from witness import KEY, SERVERS, Vllm


@pytest.fixture(scope="session")
def model():
    return script("vllm-server", "--prepare")


@pytest.fixture(scope="session")
def running(request, model, tmp_path_factory):
    """They start side by side and before any test, so that no start disturbs a measurement."""
    needed = {test.callspec.params["vllm"] for test in request.session.items if "vllm" in test.fixturenames}
    folder = tmp_path_factory.mktemp("vllm")
    with contextlib.ExitStack() as stack, ThreadPoolExecutor(len(needed)) as pool:

        def start(name, port):
            flags, env = SERVERS[name]
            target = {
                "url": f"http://127.0.0.1:{port}",
                "model": "timed",
                "tokenizer": str(model),
                **({"api_key": KEY} if KEY in flags else {}),
            }
            server = Vllm(name, folder / f"{name}.jsonl", target)
            server.log.touch()
            command = [ROOT / "scripts/vllm-server", "--port", port, *flags]
            env = {**env, "TIMED_REQUEST_LOG": str(server.log)}
            stack.enter_context(serving(command, server.url + "/health", folder / f"{name}.log", env))
            return name, server

        yield dict(pool.map(start, needed, [free_port() for _ in needed]))


@pytest.fixture
def vllm(request, running):
    return running[request.param]


@pytest.fixture(scope="session")
def behind(tmp_path_factory):
    """behind(gateway, vllm) gives that server as reached through a gateway of gateways.py."""
    with contextlib.ExitStack() as stack:

        @functools.cache
        def start(gateway, upstream):
            return stack.enter_context(getattr(gateways, gateway)(upstream, tmp_path_factory.mktemp(gateway)))

        yield lambda gateway, vllm: replace(vllm, target={**vllm.target, **start(gateway, vllm.url)})
