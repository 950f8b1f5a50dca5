"""Fixtures for tests against real servers. Each installs what it needs on first use."""

import contextlib
from types import SimpleNamespace

import pytest
from browser import Browser
from harness import ROOT
from servers import free_port, script, serving

ONE_THREAD = {"MKL_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


@pytest.fixture(scope="session")
def model():
    """The small model: .name, .folder, .gguf and .tokenizer (its tokenizer.json)."""
    folder = script("llama-server", "--prepare")
    name = (folder / "name").read_text()
    return SimpleNamespace(
        name=name, folder=folder, gguf=folder / "model.gguf", tokenizer=folder / "tokenizer.json"
    )


@pytest.fixture(scope="module")
def llama_server(model, tmp_path_factory):
    """llama_server(*flags) gives a server with .url, .port, .model, .tokenizer and .log.

    It runs until the end of the module, and tests that name the same flags share it.
    """
    running = {}
    with contextlib.ExitStack() as stack:

        def start(*flags):
            if flags not in running:
                port = free_port()
                url = f"http://127.0.0.1:{port}"
                log = tmp_path_factory.mktemp("llama-server") / "log"
                # One thread leaves a core to the client; llama.cpp's threads spin when they share one.
                command = [ROOT / "scripts/llama-server", "--port", port, "--threads", 1, *flags]
                stack.enter_context(serving(command, url + "/health", log, ONE_THREAD))
                running[flags] = SimpleNamespace(
                    url=url, port=port, model=model.name, tokenizer=model.tokenizer, log=log
                )
            return running[flags]

        yield start


@pytest.fixture(scope="session")
def browser(tmp_path_factory):
    with contextlib.closing(Browser(tmp_path_factory.mktemp("chromium"))) as tab:
        yield tab
