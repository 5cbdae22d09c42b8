"""Runs `explainer serve` in a subprocess, on a free loopback port."""

import re
import signal
import time
from contextlib import contextmanager

import psutil
from aiohttp import WSMsgType

from tests.support.commands import start_process

_ESCAPE_SEQUENCE = re.compile(r"\x1b\[[0-9;?<>$]*[a-zA-Z]")


@contextmanager
def start_server(arguments, **process_options):
    """Yield the server process, with its startup output as `banner` and its address as `url`."""
    with start_process(f"serve --port 0 {arguments}", **process_options) as server:
        try:
            server.banner = ""
            while "Ctrl+C" not in server.banner:
                line = server.stdout.readline().decode()
                assert line, server.stderr.read()
                server.banner += line
            server.url = re.search(r"http://127\.0\.0\.1:\d+", server.banner)[0]
            yield server
        finally:
            server.send_signal(signal.SIGINT)
            server.wait(60)


def strip_escape_sequences(output):
    """Return the terminal `output` decoded and without escape sequences."""
    return _ESCAPE_SEQUENCE.sub("", output.decode(errors="replace"))


async def wait_for_text(websocket, expected):
    """Return the text that is received up to and including `expected`."""
    output, deadline = b"", time.monotonic() + 60
    while expected not in strip_escape_sequences(output):
        assert time.monotonic() < deadline, strip_escape_sequences(output)
        message = await websocket.receive(timeout=60)
        assert message.type in (WSMsgType.BINARY, WSMsgType.TEXT), output
        output += message.data if message.type == WSMsgType.BINARY else b""
    return strip_escape_sequences(output)


async def send_input(websocket, data, expected):
    """Send `data` as terminal input, and return the text received up to `expected`."""
    await websocket.send_json(["stdin", data])
    return await wait_for_text(websocket, expected)


def list_clients(server):
    """Return the client processes, which are children of the fork server."""
    children = psutil.Process(server.pid).children()
    return [client for child in children for client in child.children()]


async def get_status(session, path, **headers):
    """Return the HTTP status of a GET request for `path` with `headers`."""
    async with session.get(path, headers=headers) as response:
        return response.status
