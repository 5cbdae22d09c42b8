"""All client sessions, and the WebSocket protocol that starts, resumes and drives one."""

import asyncio
import contextlib
import time
from pathlib import Path

import msgspec
from aiohttp import WSMsgType, web

from explainer.tui.server import protocol
from explainer.tui.server.client_session import ClientSession, CloseCode

RESERVATION_SECONDS = 300  # a full server keeps a detached session for this long
_HANDSHAKE_TIMEOUT_SECONDS = 20
_HEARTBEAT_SECONDS = 30
_MAX_MESSAGE_BYTES = 8_000_000  # well above the page's limit on pasted text
_MALFORMED_MESSAGE_ERRORS = ValueError, TypeError, RecursionError


class Handshake(msgspec.Struct):
    """The page's first message. It is not in the URL, which a proxy would log."""

    token: str = ""  # of the session to resume
    may_be_duplicate: bool = False  # whether another tab may still use `token`
    progress: str = ""


class SessionPool:
    """At most `max_clients` sessions, whether attached or detached."""

    def __init__(self, content_path: Path, max_clients: int, idle_timeout_seconds: float) -> None:
        self._content_path, self._max_clients = content_path, max_clients
        self._idle_timeout_seconds = idle_timeout_seconds
        self._sessions_by_task: dict[asyncio.Task[None], ClientSession] = {}

    @property
    def _sessions(self) -> list[ClientSession]:
        return [session for session in self._sessions_by_task.values() if not session.is_stopping]

    def find_download(self, key: str) -> protocol.Download | None:
        """Return the download with `key`, or None."""
        downloads = (session.downloads.get(key) for session in self._sessions)
        return next(filter(None, downloads), None)

    async def stop_sessions(self) -> None:
        """Stop every session, and admit no more. The pages reconnect if the server restarts."""
        self._max_clients = 0
        for session in self._sessions:
            session.stop(CloseCode.RECONNECT)
        await asyncio.gather(*self._sessions_by_task, return_exceptions=True)

    async def handle_websocket(self, request: web.Request) -> web.WebSocketResponse:
        """Return the WebSocket of `request`, after relaying its messages until it closes.

        With `resumable` in the query, it starts with a Handshake, and the session outlives it.
        """
        websocket = web.WebSocketResponse(
            heartbeat=_HEARTBEAT_SECONDS, max_msg_size=_MAX_MESSAGE_BYTES, timeout=1
        )
        await websocket.prepare(request)
        is_resumable = "resumable" in request.query
        with contextlib.suppress(TimeoutError, *_MALFORMED_MESSAGE_ERRORS):
            size = msgspec.convert(dict(request.query), protocol.Resize, strict=False)
            handshake = Handshake()
            if is_resumable:
                text = await websocket.receive_str(timeout=_HANDSHAKE_TIMEOUT_SECONDS)
                handshake = msgspec.json.decode(text, type=Handshake)
            await self._serve_client(websocket, handshake, size, is_resumable)
        await websocket.close(code=CloseCode.SESSION_ENDED)
        return websocket

    async def _serve_client(
        self,
        websocket: web.WebSocketResponse,
        handshake: Handshake,
        size: protocol.Resize,
        is_resumable: bool,
    ) -> None:
        progress = _encode_progress(handshake.progress)
        previous = {session.token: session for session in self._sessions}.get(handshake.token)
        is_duplicate = previous and handshake.may_be_duplicate and previous.websocket is not None
        if previous and not is_duplicate:
            session, status = previous, "resumed"
        elif self._reserve_slot():
            session = self._start_session(size, progress)
            status = "duplicate" if is_duplicate else "expired" if handshake.token else "new"
        else:
            await websocket.close(code=CloseCode.SERVER_FULL)
            return
        session.attach(websocket)
        try:
            if is_resumable:
                await session.send_to_browser(["session", session.token, status])
            if session is previous:
                await session.resume(size, progress)
            await _relay_input(websocket, session)
        finally:
            session.detach(websocket)
            if not is_resumable:
                session.stop()

    def _reserve_slot(self) -> bool:
        """Return whether a session may start, after evicting an abandoned one if necessary."""
        detached = [session for session in self._sessions if session.websocket is None]
        if len(self._sessions) >= self._max_clients and detached:
            oldest = min(detached, key=lambda session: session.detach_time)
            if time.monotonic() - oldest.detach_time >= RESERVATION_SECONDS:
                oldest.stop()
        return len(self._sessions) < self._max_clients

    def _start_session(self, size: protocol.Resize, progress: bytes) -> ClientSession:
        session = ClientSession(self._idle_timeout_seconds)
        task = asyncio.create_task(session.run(self._content_path, size, progress))
        self._sessions_by_task[task] = session
        task.add_done_callback(self._sessions_by_task.pop)
        return session


async def _relay_input(websocket: web.WebSocketResponse, session: ClientSession) -> None:
    async for message in websocket:
        if message.type != WSMsgType.TEXT or session.websocket is not websocket:
            continue
        match message.json():
            case ["stdin", str(text)]:
                # A JSON string may hold a lone surrogate, which UTF-8 cannot encode.
                await session.send_to_process(
                    protocol.Input(text.encode(errors="replace").decode())
                )
            case ["resize", {"width": int(width), "height": int(height)}]:
                await session.send_to_process(protocol.Resize(width, height))
            case ["progress", str(text)]:
                await session.send_to_process(protocol.Progress(_encode_progress(text)))
            case ["ping", _]:
                await session.send_to_browser(["pong"])


def _encode_progress(text: str) -> bytes:
    """Return `text` as UTF-8, or empty if it exceeds MAX_PROGRESS_BYTES."""
    content = text.encode(errors="replace")
    return content if len(content) <= protocol.MAX_PROGRESS_BYTES else b""
