"""A plain HTTP client for tests of the mock, so that they do not lean on benchlua's own."""

import http.client
import json
import time
from dataclasses import dataclass
from urllib.parse import urlsplit

from harness import strict_json


@dataclass
class Answer:
    status: int
    headers: http.client.HTTPMessage
    text: str
    seconds: float

    @property
    def json(self):
        return strict_json(self.text)

    @property
    def events(self):
        """The JSON of each SSE or NDJSON frame."""
        lines = self.text.splitlines()
        if "ndjson" not in self.headers["content-type"]:
            lines = [line[len("data:") :] for line in lines if line.startswith("data:")]
        return [strict_json(line) for line in lines if line.strip() != "[DONE]"]


def start(url, path, body=None, headers=None, timeout=60):
    """Sends a request (a GET when there is no body) and returns its connection."""
    parts = urlsplit(url)
    connection = http.client.HTTPConnection(parts.hostname, parts.port, timeout=timeout)
    payload = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
    connection.request("GET" if body is None else "POST", path, payload, headers or {})
    return connection


def finish(connection, started=None):
    try:
        response = connection.getresponse()
        text = response.read().decode()
    finally:
        connection.close()
    return Answer(response.status, response.headers, text, time.monotonic() - (started or 0))


def ask(url, path, body=None, headers=None, timeout=60):
    started = time.monotonic()
    return finish(start(url, path, body, headers, timeout), started)


def complete(url, prompt="a b c", headers=None, **fields):
    return ask(url, "/v1/completions", {"prompt": prompt, "max_tokens": 4, **fields}, headers)


def chat(url, messages="a b c", headers=None, **fields):
    if isinstance(messages, str):
        messages = [{"role": "user", "content": messages}]
    return ask(url, "/v1/chat/completions", {"messages": messages, "max_tokens": 4, **fields}, headers)


def metrics(url):
    """Prometheus samples by name, without the prefix and labels."""
    lines = [line for line in ask(url, "/metrics").text.splitlines() if not line.startswith("#")]
    return {line.removeprefix("vllm:").split("{")[0]: float(line.split()[-1]) for line in lines}


def words(count, stem="w"):
    return " ".join(f"{stem}{i}" for i in range(count))
