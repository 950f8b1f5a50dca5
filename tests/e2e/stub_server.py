"""A loopback server whose replies a test writes byte by byte."""

import contextlib
import json
import socket
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def chat_chunk(content=None, finish=None, **delta):
    delta = delta if content is None else {"content": content, **delta}
    return {"choices": [{"index": 0, "delta": delta, "text": content or "", "finish_reason": finish}]}


class Exchange(BaseHTTPRequestHandler):
    """One request (`path`, `headers`, `body`, `json`, `number` from 0, `at`) and the means to answer."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        with contextlib.suppress(OSError):
            super().handle()

    def do_GET(self):
        self.server.gets.append(Seen(self))
        if self.server.get:
            self.server.get(self)
        elif self.path.split("?")[0].endswith("/v1/models"):
            self.reply(200, {"data": [{"id": "stub"}]})
        else:
            self.reply(404, {"detail": "Not Found"})

    def do_POST(self):
        self.at = time.monotonic()
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.json = json.loads(self.body) if "json" in self.headers.get("Content-Type", "") else None
        if self.path.split("?")[0].endswith("/tokenize"):
            self.reply(404, {"detail": "Not Found"})
            return
        with self.server.lock:
            self.number = len(self.server.requests)
            self.server.requests.append(Seen(self))
        (self.server.handler or Exchange.stream)(self)

    def reply(self, status, body, headers=None):
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", **(headers or {})}.items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def begin(self, content_type="text/event-stream"):
        self.send_response(200)
        self.send_header("Content-Type", content_type)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()

    def write(self, data):
        data = data.encode() if isinstance(data, str) else data
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def event(self, value):
        self.write(f"data: {value if isinstance(value, str) else json.dumps(value)}\n\n")

    def end(self):
        self.write(b"")

    def hang_up(self):
        self.close_connection = True
        self.connection.shutdown(socket.SHUT_RDWR)

    def stream(self, pieces=("a", " b", " c"), first=0, gap=0, usage=None):
        """A whole, well-formed reply for the `openai` and `openai-chat` backends."""
        self.begin()
        for i, piece in enumerate(pieces):
            time.sleep(gap if i else first)
            self.event(chat_chunk(piece))
        self.event(chat_chunk(finish="stop"))
        if usage is not False:
            self.event(
                {"choices": [], "usage": usage or {"prompt_tokens": 5, "completion_tokens": len(pieces)}}
            )
        self.event("[DONE]")
        self.end()


class Seen:
    """What a request was; the Exchange itself goes on to the connection's next one."""

    def __init__(self, exchange):
        self.peer = exchange.client_address
        for name in ("path", "headers", "body", "json", "at"):
            setattr(self, name, getattr(exchange, name, None))


class StubServer(ThreadingHTTPServer):
    """`handler(exchange)` answers POSTs, which `requests` lists; number 0 is the probe."""

    request_queue_size = 1024

    def __init__(self, handler, get=None, tls=None, host="127.0.0.1", port=0):
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        super().__init__((host, port), Exchange)
        self.handler, self.get = handler, get
        self.requests, self.gets, self.lock = [], [], threading.Lock()
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        self.port = self.server_address[1]
        self.url = f"{'https' if tls else 'http'}://{f'[{host}]' if ':' in host else host}:{self.port}"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def stop(self):
        self.shutdown()
        self.socket.close()
