"""The independent server, and what it says really happened."""

import contextlib
import http.client
import os
import socket
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

PROGRAMS = Path(__file__).resolve().parent.parent / "programs"


def build(name: str, folder: Path, *libraries: str) -> Path:
    source = PROGRAMS / f"{name}.c"
    subprocess.run(["cc", "-O2", "-D_GNU_SOURCE", "-o", folder / name, source, *libraries], check=True)
    return folder / name


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as spare:
        return int(spare.getsockname()[1])


@dataclass
class Served:
    arrival_s: float
    first_s: float
    last_s: float
    first_write_s: float = 0.0

    @property
    def ttft_ms(self) -> float:
        return (self.first_s - self.arrival_s) * 1000


@dataclass
class Referee:
    port: int
    tls_port: int | None = None  # where clients go instead

    @property
    def url(self) -> str:
        return f"https://127.0.0.1:{self.tls_port}" if self.tls_port else f"http://127.0.0.1:{self.port}"

    def get(self, path: str) -> str | None:
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)) as connection:
            connection.request("GET", path)
            response = connection.getresponse()
            return response.read().decode() if response.status == 200 else None

    def mark(self) -> None:
        """Puts this moment on record, as the end of a one-token request."""
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)) as connection:
            connection.request("POST", "/v1/completions", b'{"max_tokens": 1}')
            connection.getresponse().read()

    def truth(self, count: int) -> list[Served]:
        """The last `count` requests to arrive, which leaves out a client's trial requests."""
        served = [Served(*map(float, line.split())) for line in (self.get("/truth") or "").splitlines()]
        return sorted(served, key=lambda request: request.arrival_s)[-count:]

    def gap_p99_ms(self) -> float | None:
        gaps = self.get("/gaps")
        return float(gaps.split()[1]) if gaps else None


@contextlib.contextmanager
def serving(program: Path, core: int, ttft_ms: float, itl_ms: float, pem: Path) -> Iterator[Referee]:
    referee = Referee(free_port())
    process = subprocess.Popen([program, str(referee.port), str(ttft_ms), str(itl_ms), pem])
    try:
        os.sched_setaffinity(process.pid, {core})
        while process.poll() is None:
            with contextlib.suppress(ConnectionError):
                referee.get("/health")
                break
            time.sleep(0.01)
        yield referee
    finally:
        process.kill()
        process.wait()
