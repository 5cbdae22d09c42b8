"""A client's process, which outlives the WebSockets that attach to it."""

import asyncio
import contextlib
import secrets
import socket
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from enum import IntEnum
from pathlib import Path
from typing import Any

from aiohttp.web import WebSocketResponse

from explainer.tui.server import protocol
from explainer.tui.server.client_main import run_client
from explainer.tui.server.processes import PROCESS_CONTEXT

_MAX_DOWNLOAD_COUNT = 4  # per client; older ones are discarded
_SEND_TIMEOUT_SECONDS = 20
# Starting and joining block, and `multiprocessing` does not expect them in several threads.
_PROCESS_EXECUTOR = ThreadPoolExecutor(1)


class CloseCode(IntEnum):
    """The reason that the server gives the page for closing a WebSocket."""

    RECONNECT = 1012
    SERVER_FULL = 1013
    SESSION_ENDED = 4000
    SESSION_MOVED = 4001


class ClientSession:
    """One client's process, which ends after `idle_timeout_seconds` without input."""

    def __init__(self, idle_timeout_seconds: float) -> None:
        self.token = secrets.token_urlsafe(24)
        self.websocket: WebSocketResponse | None = None
        self.detach_time = time.monotonic()
        self.downloads: dict[str, protocol.Download] = {}  # by unguessable key
        self._idle_timeout_seconds = idle_timeout_seconds
        self._idle_timer: asyncio.TimerHandle | None = None
        self._writer: asyncio.Future[asyncio.StreamWriter] = asyncio.Future()
        self._stop_event, self._close_code = asyncio.Event(), CloseCode.SESSION_ENDED
        self._background_tasks: set[asyncio.Task[Any]] = set()

    @property
    def is_stopping(self) -> bool:
        """Whether `stop` has been called."""
        return self._stop_event.is_set()

    def stop(self, close_code: CloseCode = CloseCode.SESSION_ENDED) -> None:
        """Make `run` kill the process and close the WebSocket with `close_code`."""
        self._close_code = close_code
        self._stop_event.set()

    async def run(self, content_path: Path, size: protocol.Resize, progress: bytes) -> None:
        """Start the process, and relay its output until it exits or `stop` is called."""
        self._restart_idle_timer()
        server_socket, client_socket = socket.socketpair()
        reader, writer = await asyncio.open_connection(sock=server_socket)
        self._writer.set_result(writer)
        process = PROCESS_CONTEXT.Process(
            target=run_client, args=(content_path, client_socket, size, progress), daemon=True
        )
        try:
            with client_socket:
                await _run_blocking(process.start)
            relay_task = asyncio.create_task(self._relay_output(reader))
            relay_task.add_done_callback(lambda _: self._stop_event.set())
            await self._stop_event.wait()
            relay_task.cancel()
            await _run_blocking(process.kill)
            await _run_blocking(process.join)
        finally:
            self._stop_event.set()
            if self._idle_timer:
                self._idle_timer.cancel()
            writer.close()
            self._close_websocket(self._close_code)
            await asyncio.gather(*self._background_tasks)

    def attach(self, websocket: WebSocketResponse) -> None:
        """Send all further output to `websocket`, and tell any previous one that it has moved."""
        self._close_websocket(CloseCode.SESSION_MOVED)
        self.websocket = websocket

    def detach(self, websocket: WebSocketResponse) -> None:
        """Discard output from now on, unless another WebSocket has replaced `websocket`."""
        if self.websocket is websocket:
            self.websocket, self.detach_time = None, time.monotonic()

    async def resume(self, size: protocol.Resize, progress: bytes) -> None:
        """Merge the progress of a browser that has reconnected, and repaint its screen."""
        for message in (protocol.Progress(progress), size, protocol.Redraw()):
            await self.send_to_process(message)

    async def send_to_process(self, message: protocol.Message) -> None:
        """Send `message`, or discard it if the process has exited."""
        if isinstance(message, protocol.Input):
            self._restart_idle_timer()
        writer = await self._writer
        if not writer.is_closing():
            with contextlib.suppress(ConnectionError):
                writer.write(protocol.encode_message(message))
                await writer.drain()

    async def send_to_browser(self, data: bytes | list[Any]) -> None:
        """Send terminal output or a JSON message, or discard it while detached."""
        if (websocket := self.websocket) is None:
            return
        try:
            async with asyncio.timeout(_SEND_TIMEOUT_SECONDS):
                await (
                    websocket.send_bytes(data)
                    if isinstance(data, bytes)
                    else websocket.send_json(data)
                )
        except ConnectionError, TimeoutError:
            if self.websocket is websocket:
                self._close_websocket(CloseCode.RECONNECT)

    async def _relay_output(self, reader: asyncio.StreamReader) -> None:
        with contextlib.suppress(asyncio.IncompleteReadError, ConnectionError):
            while True:
                header = await reader.readexactly(protocol.HEADER.size)
                payload = await reader.readexactly(*protocol.HEADER.unpack(header))
                match protocol.decode_message(payload):
                    case protocol.Output(content):
                        await self.send_to_browser(content)
                    case protocol.Progress(content):
                        await self.send_to_browser(["progress", content.decode()])
                    case protocol.Download() as download:
                        self.downloads[key := secrets.token_hex(16)] = download
                        self.downloads = dict([*self.downloads.items()][-_MAX_DOWNLOAD_COUNT:])
                        await self.send_to_browser(["download", key])

    def _close_websocket(self, close_code: CloseCode) -> None:
        """Detach the WebSocket, and close it in the background, as its peer may be unreachable."""
        if (websocket := self.websocket) is not None:
            self.detach(websocket)
            task = asyncio.create_task(websocket.close(code=close_code, drain=False))
            self._background_tasks.add(task)
            task.add_done_callback(self._background_tasks.discard)

    def _restart_idle_timer(self) -> None:
        if self._idle_timer:
            self._idle_timer.cancel()
        loop = asyncio.get_running_loop()
        self._idle_timer = loop.call_later(self._idle_timeout_seconds, self.stop)


async def _run_blocking(function: Callable[[], object]) -> None:
    await asyncio.get_running_loop().run_in_executor(_PROCESS_EXECUTOR, function)
