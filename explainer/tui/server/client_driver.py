"""A Textual driver whose terminal is a browser, reached through a socket to the server."""

import contextlib
import select
import socket
import threading
from pathlib import Path
from typing import Any, BinaryIO, TextIO

from textual import events
from textual._xterm_parser import XTermParser  # Textual has no public parser of terminal input
from textual.app import App
from textual.driver import Driver
from textual.geometry import Size

from explainer.course.progress import ProgressStore
from explainer.tui.server import protocol

# The alternate screen, a hidden cursor, mouse reports and bracketed paste.
_TERMINAL_MODES = "\x1b[?1049h\x1b[?25l\x1b[?1000h\x1b[?1003h\x1b[?1015h\x1b[?1006h\x1b[?2004h"
_POLL_SECONDS = 0.1  # after this, the parser treats a lone escape character as the key


class ServerConnection:
    """The client process's end of the socket. Any thread may send; one thread receives."""

    def __init__(self, connection: socket.socket) -> None:
        connection.setblocking(True)
        self._socket, self._send_lock = connection, threading.Lock()

    def send_message(self, message: protocol.Message) -> None:
        """Send `message`, or discard it if the server has closed the socket."""
        with self._send_lock, contextlib.suppress(ConnectionError):
            self._socket.sendall(protocol.encode_message(message))

    def receive_message(self, timeout_seconds: float) -> protocol.Message | None:
        """Return the next message, or None on timeout. Raise ConnectionError at end of file."""
        if not select.select([self._socket], [], [], timeout_seconds)[0]:
            return None
        (byte_count,) = protocol.HEADER.unpack(self._receive_bytes(protocol.HEADER.size))
        return protocol.decode_message(self._receive_bytes(byte_count))

    def _receive_bytes(self, byte_count: int) -> bytes:
        received = bytearray()
        while len(received) < byte_count:
            if not (chunk := self._socket.recv(byte_count - len(received))):
                raise ConnectionResetError
            received += chunk
        return bytes(received)


class ClientDriver(Driver):
    """Runs an app over `connection`. It merges the progress from the browser into `progress`."""

    def __init__(
        self,
        app: App[Any],
        *,
        connection: ServerConnection,
        progress: ProgressStore,
        size: tuple[int, int],
        **options: Any,
    ) -> None:
        super().__init__(app, size=size, **options)
        self._application, self._terminal_size = app, Size(*size)
        self._connection, self._progress = connection, progress
        self._is_stopped = False

    def write(self, data: str) -> None:
        self._connection.send_message(protocol.Output(data.encode(errors="replace")))

    def start_application_mode(self) -> None:
        self.write(_TERMINAL_MODES)
        self.send_message(events.Resize(self._terminal_size, self._terminal_size))
        threading.Thread(target=self._receive_messages, daemon=True).start()

    def disable_input(self) -> None:
        self._is_stopped = True

    def stop_application_mode(self) -> None:
        self._is_stopped = True

    def open_url(self, url: str, new_tab: bool = True) -> None:
        """Do nothing: the default would start a browser on the host."""

    def deliver_binary(self, binary: BinaryIO | TextIO, *, save_path: Path, **_: Any) -> None:
        """Send the content of `binary` as a download with the file name of `save_path`."""
        content = binary.read()
        assert isinstance(content, bytes)
        self._connection.send_message(protocol.Download(save_path.name, content))

    def _receive_messages(self) -> None:
        """Dispatch messages until end of file, which occurs even if the server is killed."""
        parser, app = XTermParser(), self._application
        try:
            while not self._is_stopped:
                match self._connection.receive_message(_POLL_SECONDS):
                    case protocol.Input(text) if text:  # an empty text would end the parser
                        for event in parser.feed(text):
                            self.process_message(event)
                    case protocol.Resize(width, height):
                        self.send_message(events.Resize(Size(width, height), Size(width, height)))
                    case protocol.Redraw():
                        app.call_later(self._restore_browser)
                    case protocol.Progress(content):
                        app.call_later(self._merge_progress, content)
                for event in parser.tick():
                    self.process_message(event)
        except ConnectionError:
            pass
        finally:
            app.call_later(app.exit)

    def _merge_progress(self, content: bytes) -> None:
        if len(self._progress.serialize()) <= protocol.MAX_PROGRESS_BYTES:  # merges accumulate
            self._progress.merge_serialized(content)

    def _restore_browser(self) -> None:
        """Send what a browser may have missed while it was disconnected."""
        self._connection.send_message(protocol.Progress(self._progress.serialize()))
        self.write(_TERMINAL_MODES)
        self._application.screen.refresh(layout=True)
