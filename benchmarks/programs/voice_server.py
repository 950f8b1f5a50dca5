"""Usage: voice_server.py FRAMES RECORD

A voice server that shares no code with benchlua: the `websockets` package does its handshake and
framing. From a session's first message on, it sends FRAMES frames of sound, one every 20 ms. It
notes the time just before each write, and the kernel's time of each read. When its standard input
closes, it writes those times to RECORD.

What it reads is parsed only then, so that it holds the pace for as many sessions as it can.
"""

import base64
import gc
import heapq
import json
import select
import socket
import struct
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path

from websockets.frames import Frame, Opcode
from websockets.http11 import Request
from websockets.server import ServerConnection

FRAME_NS = 20_000_000
SO_TIMESTAMPNS = 35


def encoded(event: dict[str, object]) -> bytes:
    return Frame(Opcode.TEXT, json.dumps(event).encode()).serialize(mask=False)


SOUND = encoded({"type": "response.output_audio.delta", "delta": base64.b64encode(bytes(960)).decode()})
DONE = encoded({"type": "response.done", "response": {"status": "completed"}})


@dataclass
class Session:
    socket: socket.socket
    protocol: ServerConnection = field(default_factory=ServerConnection)
    name: str | None = None
    reads: list[tuple[bytes, bytes]] = field(default_factory=list)
    writes: list[int] = field(default_factory=list)

    def shake_hands(self, data: bytes) -> None:
        self.protocol.receive_data(data)
        for request in self.protocol.events_received():
            assert isinstance(request, Request)
            self.name = request.headers.get("x-session", "")
            self.protocol.send_response(self.protocol.accept(request))
            self.socket.sendall(b"".join(self.protocol.data_to_send()))

    def arrivals(self) -> list[int | None]:
        """When each frame of speech came. Frames that waited to be read share a stamp, which is the last one's."""
        times: list[int | None] = []
        for data, stamp in self.reads:
            seconds, nanoseconds = struct.unpack("qq", stamp)
            self.protocol.receive_data(data)
            events = self.protocol.events_received()
            count = sum(isinstance(frame, Frame) and b"buffer.append" in frame.data[:50] for frame in events)
            times += [None] * (count - 1) + [seconds * 10**9 + nanoseconds] * (count > 0)
        return times


def serve(listener: socket.socket, frames: int) -> list[Session]:
    sessions: dict[int, Session] = {}
    everyone: list[Session] = []
    due: list[tuple[int, int, Session]] = []
    poller = select.epoll()
    poller.register(listener, select.EPOLLIN)
    poller.register(sys.stdin, select.EPOLLIN)
    while True:
        # epoll waits in whole milliseconds, so while sound is due this spins.
        for descriptor, _ in poller.poll(0 if due else -1):
            if session := sessions.get(descriptor):
                data, stamps, _, _ = session.socket.recvmsg(65536, 64)
                if not data:
                    poller.unregister(descriptor)
                elif session.name is None:
                    session.shake_hands(data)
                else:
                    if not session.reads:
                        heapq.heappush(due, (time.time_ns() + FRAME_NS, descriptor, session))
                    session.reads.append((data, stamps[0][2]))
            elif descriptor == listener.fileno():
                everyone.append(Session(listener.accept()[0]))
                sessions[everyone[-1].socket.fileno()] = everyone[-1]
                poller.register(everyone[-1].socket, select.EPOLLIN)
            else:
                return everyone
        now_ns = time.time_ns()
        while due and due[0][0] <= now_ns:
            at_ns, descriptor, session = heapq.heappop(due)
            if len(session.writes) == frames:
                session.socket.send(DONE)
                continue
            session.writes.append(time.time_ns())
            session.socket.send(SOUND)
            heapq.heappush(due, (at_ns + FRAME_NS, descriptor, session))


def main() -> None:
    gc.disable()
    listener = socket.create_server(("127.0.0.1", 0), backlog=4096)
    listener.setsockopt(socket.SOL_SOCKET, SO_TIMESTAMPNS, 1)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    print(listener.getsockname()[1], flush=True)
    sessions = serve(listener, int(sys.argv[1]))
    record = {each.name: {"heard": each.arrivals(), "wrote": each.writes} for each in sessions if each.name}
    Path(sys.argv[2]).write_text(json.dumps(record))


if __name__ == "__main__":
    main()
