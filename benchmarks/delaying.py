"""A relay on loopback that makes a server seem far away.

    python benchmarks/delaying.py PORT SERVER_PORT SECONDS

Each byte takes half of SECONDS either way, and a new connection a whole round trip first, as
TCP's handshake would. Bandwidth is not limited.
"""

import asyncio
import sys
from contextlib import suppress


async def carry(reader: asyncio.StreamReader, writer: asyncio.StreamWriter, delay: float) -> None:
    loop = asyncio.get_running_loop()
    on_the_way: asyncio.Queue[tuple[float, bytes]] = asyncio.Queue(256)

    async def deliver() -> None:
        while True:
            due, data = await on_the_way.get()
            await asyncio.sleep(due - loop.time())
            if not data:
                return
            writer.write(data)
            await writer.drain()

    async def receive() -> None:
        while data := await reader.read(2**20):
            await on_the_way.put((loop.time() + delay, data))
        await on_the_way.put((loop.time() + delay, b""))

    with suppress(OSError):
        await asyncio.gather(receive(), deliver())
    writer.close()


async def relay(port: int, server_port: int, round_trip: float) -> None:
    async def connect(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        await asyncio.sleep(round_trip)
        answers, questions = await asyncio.open_connection("127.0.0.1", server_port, limit=2**20)
        await asyncio.gather(
            carry(reader, questions, round_trip / 2), carry(answers, writer, round_trip / 2)
        )

    await (await asyncio.start_server(connect, "127.0.0.1", port)).serve_forever()


if __name__ == "__main__":
    asyncio.run(relay(int(sys.argv[1]), int(sys.argv[2]), float(sys.argv[3])))
