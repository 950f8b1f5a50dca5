"""A server that answers every request with the same bytes, and so costs next to nothing itself.

    canned.py REPLY DELAY_S     listens on loopback, and prints its port

REPLY is `stream` (8 tokens), `vectors` (8 of 4,096 floats) or `text` (128k words, unstreamed).
"""

import json
import random
import sys
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

USAGE = {"prompt_tokens": 128 * 1024, "completion_tokens": 8}


def stream() -> str:
    frames = [{"choices": [{"text": " a", "delta": {"content": " a"}}]}] * 8
    ending = {"choices": [{"text": "", "finish_reason": "length"}], "usage": USAGE}
    return "".join(f"data: {json.dumps(frame)}\n\n" for frame in [*frames, ending]) + "data: [DONE]\n\n"


def vectors() -> str:
    data = [{"index": i, "embedding": [random.gauss(0, 0.02) for _ in range(4096)]} for i in range(8)]
    return json.dumps({"data": data, "usage": {"prompt_tokens": 8}}, separators=(",", ":"))


def text() -> str:
    usage = {"prompt_tokens": 32, "completion_tokens": 128 * 1024}
    return json.dumps(
        {"choices": [{"text": " word" * 128 * 1024, "finish_reason": "length"}], "usage": usage}
    )


REPLY = {"stream": stream, "vectors": vectors, "text": text}[sys.argv[1]]().encode()
DELAY_S = float(sys.argv[2])


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.send_header("Content-Length", str(len(REPLY)))
        self.end_headers()
        time.sleep(DELAY_S)  # after the headers, as vLLM streams
        self.wfile.write(REPLY)

    def log_message(self, *_: object) -> None:
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 1024


with Server(("127.0.0.1", 0), Handler) as server:
    print(server.server_address[1], flush=True)
    server.serve_forever()
