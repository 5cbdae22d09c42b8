"""Thirty clients on `explainer serve houses`, against one client."""

import asyncio
import re
import signal
import statistics
import subprocess
import time
from collections.abc import Iterator
from typing import NamedTuple

import aiohttp
import psutil

from benchmarks.timing import EXPLAINER, Ratio, measure_import_time

CLIENT_COUNT = 30
KEY_PRESS_COUNT = 8
KEY_INTERVAL_SECONDS = 2  # between one client's key presses


class LoadTestResult(NamedTuple):
    """The measurements for one number of clients."""

    connect_seconds: float  # until the last client receives the first page
    key_latency_seconds: float  # the median
    megabytes: float


async def connect_client(session: aiohttp.ClientSession) -> aiohttp.ClientWebSocketResponse:
    """Return a websocket that has received the first page."""
    websocket, received = await session.ws_connect("/ws?width=140&height=45"), b""
    while b"size" not in received:
        received += await websocket.receive_bytes(timeout=300)
    return websocket


async def measure_key_latencies(
    websocket: aiohttp.ClientWebSocketResponse, delay_seconds: float
) -> list[float]:
    """Return the seconds from each key press to its first response."""
    response_event = asyncio.Event()

    async def receive_messages() -> None:
        async for _ in websocket:
            response_event.set()

    receiver_task, latencies = asyncio.create_task(receive_messages()), []
    await asyncio.sleep(delay_seconds)
    for _ in range(KEY_PRESS_COUNT):
        await asyncio.sleep(KEY_INTERVAL_SECONDS)
        response_event.clear()
        start_time = time.perf_counter()
        await websocket.send_json(["stdin", "n"])
        await response_event.wait()
        latencies.append(time.perf_counter() - start_time)
    receiver_task.cancel()
    return latencies


async def run_load_test(url: str, server: psutil.Process, client_count: int) -> LoadTestResult:
    """Return the measurements for `client_count` simultaneous clients of `server`."""
    async with aiohttp.ClientSession(url) as session:
        start_time = time.perf_counter()
        websockets = await asyncio.gather(*(connect_client(session) for _ in range(client_count)))
        connect_seconds = time.perf_counter() - start_time
        latencies = await asyncio.gather(
            *(
                measure_key_latencies(websocket, KEY_INTERVAL_SECONDS * n / client_count)
                for n, websocket in enumerate(websockets)
            )
        )
        memory_bytes = sum(child.memory_full_info().uss for child in server.children(True))
    return LoadTestResult(
        connect_seconds,
        statistics.median(
            latency for client_latencies in latencies for latency in client_latencies
        ),
        memory_bytes / 1e6,
    )


def measure_ratios() -> Iterator[Ratio]:
    """Yield the connection time, key latency and memory of thirty clients against one."""
    command = [EXPLAINER, "serve", "houses", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            (url,) = re.findall(r"http\S+", server.stdout.readline())
            single_client, all_clients = (
                asyncio.run(run_load_test(url, psutil.Process(server.pid), n))
                for n in (1, CLIENT_COUNT)
            )
        finally:
            server.send_signal(signal.SIGINT)
    yield Ratio(
        "thirty visitors join at once, against the imports",
        all_clients.connect_seconds,
        measure_import_time(),
        max_ratio=8,
    )
    yield Ratio(
        "a key to its answer among thirty, against alone",
        all_clients.key_latency_seconds,
        single_client.key_latency_seconds,
    )
    yield Ratio("megabytes for thirty, against one", all_clients.megabytes, single_client.megabytes)
