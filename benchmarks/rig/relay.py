"""A TCP relay on loopback that plays a long link, a buffering proxy or a load balancer."""

import asyncio
import contextlib
import itertools
import threading
from collections.abc import Iterator, Sequence

END_OF_CHUNKS = b"0\r\n\r\n"


async def carry(source: asyncio.StreamReader, sink: asyncio.StreamWriter, delay_s: float, block: int) -> None:
    """Passes bytes on after a delay. Frames of a stream are held until they fill a block."""
    loop, held = asyncio.get_running_loop(), b""
    with contextlib.suppress(ConnectionError):
        while data := await source.read(65536):
            held += data
            if len(held) >= block or b"data: " not in held or held.endswith(END_OF_CHUNKS):
                loop.call_later(delay_s, sink.write, held)
                held = b""
    await asyncio.sleep(delay_s)
    sink.close()


@contextlib.contextmanager
def relay(ports: Sequence[int], delay_ms: float = 0, block_bytes: int = 0) -> Iterator[int]:
    """Gives its own port. Connections go to `ports` in turn, and the delay applies in each direction."""
    turns, loop = itertools.cycle(ports), asyncio.new_event_loop()

    async def join(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", next(turns))
        delay_s = delay_ms / 1e3
        await asyncio.gather(
            carry(reader, far_writer, delay_s, 0), carry(far_reader, writer, delay_s, block_bytes)
        )

    async def close() -> None:
        server.close()
        await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()})

    server = loop.run_until_complete(asyncio.start_server(join, "127.0.0.1", 0))
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    try:
        yield server.sockets[0].getsockname()[1]
    finally:
        asyncio.run_coroutine_threadsafe(close(), loop).result(timeout=30)
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()
