"""The messages between the server and a client process, as length-prefixed MessagePack."""

import struct

import msgspec

HEADER = struct.Struct("!I")  # the byte count of the message that follows
MAX_PROGRESS_BYTES = 200_000
_MAX_WIDTH, _MAX_HEIGHT = 400, 150


class Message(msgspec.Struct, tag=True):
    """The base class of all messages."""


class Input(Message):
    """Keys, clicks or pasted text, as a terminal encodes them."""

    text: str


class Resize(Message):
    """The size of the browser's terminal in cells, clamped to a range that is quick to render."""

    width: int = 80
    height: int = 24

    def __post_init__(self) -> None:
        self.width = max(min(self.width, _MAX_WIDTH), 1)
        self.height = max(min(self.height, _MAX_HEIGHT), 1)


class Redraw(Message):
    """A request to initialize a new terminal and to repaint the whole screen."""


class Progress(Message):
    """Serialized lesson progress, to or from the browser's storage."""

    content: bytes


class Output(Message):
    """Text and escape sequences for the terminal."""

    content: bytes


class Download(Message):
    """A file for the browser to save."""

    filename: str
    content: bytes


def encode_message(message: Message) -> bytes:
    """Return `message` with its header."""
    payload = msgspec.msgpack.encode(message)
    return HEADER.pack(len(payload)) + payload


_DECODER = msgspec.msgpack.Decoder(Input | Resize | Redraw | Progress | Output | Download)


def decode_message(payload: bytes) -> Message:
    """Return the message in `payload`, which excludes the header."""
    return _DECODER.decode(payload)
