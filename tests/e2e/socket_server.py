"""A WebSocket server that shares no code with ours, on Python's `websockets`."""

import asyncio
import json
import threading
import wave

import websockets

# A backend for whatever a test makes up. A request's own fields say what to send.
BACKEND = """given.target.backend = bl.backend({
  transport = "websocket",
  end_marker = given.end_marker,
  request = function(request, _, connection)
    local greeting = { json = { say = request.prompt, turn = connection.turn } }
    return { path = "/talk", send = request.send or { greeting }, close = request.close }
  end,
  decode = function(event, out)
    out:text(event.text)
    if event.answer then out:send(event.answer) end
    if event.done then out:finish("stop") end
  end,
  binary = function(bytes, out) out:text(bl.hex(bytes)) end,
})"""


async def finish(socket, text="hi"):
    await socket.send(json.dumps({"text": text, "done": True}))


class SocketServer:
    """Runs `handler(socket)` for each connection; `probe` takes the first, if it is given."""

    def __init__(self, handler, probe=None, **options):
        self.sockets, self.failures = [], []
        self.loop = asyncio.new_event_loop()

        async def serve(socket):
            self.sockets.append(socket)
            try:
                await (probe if probe and len(self.sockets) == 1 else handler)(socket)
                await socket.wait_closed()
            except websockets.ConnectionClosed:
                pass
            except AssertionError as failure:
                self.failures.append(failure)

        async def start():
            return await websockets.serve(serve, "127.0.0.1", 0, max_size=None, **options)

        self.server = self.loop.run_until_complete(start())
        self.port = self.server.sockets[0].getsockname()[1]
        self.url = f"{'wss' if 'ssl' in options else 'ws'}://127.0.0.1:{self.port}"
        self.thread = threading.Thread(target=self.loop.run_forever, daemon=True)
        self.thread.start()

    def stop(self):
        async def close():
            for socket in self.sockets:
                socket.transport.abort()
            self.server.close()
            await self.server.wait_closed()

        asyncio.run_coroutine_threadsafe(close(), self.loop).result(60)
        self.loop.call_soon_threadsafe(self.loop.stop)
        self.thread.join()
        self.loop.close()
        assert not self.failures


def write_wav(path, samples, rate=24000, channels=1, width=2):
    with wave.open(str(path), "wb") as file:
        file.setparams((channels, width, rate, 0, "NONE", ""))
        file.writeframes(samples)
    return path
