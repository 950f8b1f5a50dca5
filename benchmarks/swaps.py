#!/usr/bin/env python3
"""Runs `benchlua verify` at its default size against a server, directly or through a proxy that swaps replies.

Start the server first, such as `scripts/llama-server --parallel 8 --ctx-size 8192`. docs/answers.md has the figures.
"""

import argparse
import http.client
import itertools
import os
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

BINARY = os.environ.get("BENCHLUA", str(Path(__file__).resolve().parent.parent / "build/benchlua"))


def swapping_proxy(port: int, every: int) -> ThreadingHTTPServer:
    """One chat request in `every` gets the reply that ended last, whatever that one says."""
    numbers, latest = itertools.count(1), [b""]

    class Handler(BaseHTTPRequestHandler):
        def relay(self) -> None:
            upstream = http.client.HTTPConnection("127.0.0.1", port)
            sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            upstream.request(self.command, self.path, sent, {"Content-Type": "application/json"})
            response = upstream.getresponse()
            body = response.read()
            if b"secret code" in sent and response.status == 200:
                other, latest[0] = latest[0], body
                if next(numbers) % every == 0:
                    print("swapped a reply", flush=True)
                    body = other
            self.send_response_only(response.status)
            self.send_header("Content-Type", response.headers["Content-Type"])
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        do_GET = do_POST = relay

    ThreadingHTTPServer.request_queue_size = 128
    return ThreadingHTTPServer(("127.0.0.1", 0), Handler)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=8080, help="the server's")
    parser.add_argument("--every", type=int, default=100, help="swap one reply in this many; 0 for no proxy")
    args, flags = parser.parse_known_args()
    port = args.port
    if args.every:
        proxy = swapping_proxy(port, args.every)
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        port = proxy.server_port
    raise SystemExit(subprocess.call([BINARY, "verify", f"http://127.0.0.1:{port}", *flags]))


if __name__ == "__main__":
    main()
