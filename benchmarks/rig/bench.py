"""What the parts of the load benchmark share: the programs, the two cores and a scratch folder."""

import contextlib
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rig import clients, referee, tls, usage
from rig.referee import Referee


@dataclass
class Bench:
    benchlua: Path
    referee: Path
    floor: Path
    scratch: Path
    client_core: int
    server_core: int
    limit_s: float
    tokenizer: Path | None
    pem: Path
    earlier: Path | None

    @contextlib.contextmanager
    def serving(self, ttft_ms: float, itl_ms: float, way: str = "plain") -> Iterator[Referee]:
        """`way` is plain, tls or nginx."""
        with referee.serving(self.referee, self.server_core, ttft_ms, itl_ms, self.pem) as server:
            if way == "nginx":
                with tls.nginx(server.port, self.server_core, self.pem) as port:
                    yield Referee(server.port, port)
            else:
                yield Referee(server.port, server.port if way == "tls" else None)

    def run(
        self, command: Sequence[object], meanwhile: Callable[[int], None] | None = None
    ) -> tuple[Path, usage.Usage]:
        folder = Path(tempfile.mkdtemp(dir=self.scratch))
        return folder, usage.run(command, self.client_core, folder, self.limit_s, meanwhile)

    def run_benchlua(
        self, server: Referee, *flags: object, meanwhile: Callable[[int], None] | None = None
    ) -> tuple[Path, Any, usage.Usage]:
        """Also returns summary.json."""
        folder, used = self.run(clients.benchlua_command(self.benchlua, server, *flags), meanwhile)
        if not (folder / "run/summary.json").exists():
            raise SystemExit((folder / "output.txt").read_text())
        return folder, clients.read_json(folder / "run/summary.json"), used
