import asyncio
import re
import subprocess
import sys

import aiohttp
import pytest
from aiohttp import web
from aiohttp.test_utils import TestClient, TestServer

from explainer.tui.server.client_session import ClientSession, CloseCode
from explainer.tui.server.session_pool import SessionPool
from tests.support.server import get_status, list_clients, send_input, start_server, wait_for_text


async def connect_client(session, **handshake):
    """Return the WebSocket, the session's token and its status."""
    websocket = await session.ws_connect("/ws?resumable&width=140&height=45")
    await websocket.send_json(handshake)
    _, token, status = await websocket.receive_json(timeout=60)
    return websocket, token, status


@pytest.fixture(scope="module")
def server():
    with start_server("") as server:
        yield server
    assert server.returncode == 0


async def test_takeover_of_a_session_is_reported_to_its_previous_websocket(server):
    async with aiohttp.ClientSession(server.url) as session:
        first_websocket, token, _ = await connect_client(session)
        await wait_for_text(first_websocket, "Start here")
        for handshake, expected in [
            ({"token": token[:-1]}, "expired"),
            ({"token": token, "may_be_duplicate": True}, "duplicate"),
            ({"token": token}, "resumed"),
        ]:
            _, new_token, status = await connect_client(session, **handshake)
            assert (status, new_token == token) == (expected, expected == "resumed")
        async for _ in first_websocket:
            pass
        assert first_websocket.close_code == CloseCode.SESSION_MOVED


@pytest.mark.parametrize(
    "progress",
    [
        "[" * 100_000,
        '{"version":1,"lessons":{"a":{"solved":7}}}',
        '{"version":1,"latest":"?","mistakes":{"unknown":[1,false]}}',
        '{"version":1,"latest":"%s"}' % ("a" * 300_000),
    ],
    ids=["nested", "mistyped", "unknown", "oversized"],
)
async def test_client_starts_afresh_from_invalid_progress(progress, server):
    async with aiohttp.ClientSession(server.url) as session:
        websocket, _, _ = await connect_client(session, progress=progress)
        await wait_for_text(websocket, "Start here")


async def test_graph_and_sweep_run_under_the_audit_hook(server):
    async with aiohttp.ClientSession(server.url) as session:
        websocket, _, _ = await connect_client(session)
        await wait_for_text(websocket, "Start here")
        await send_input(websocket, "\x1b[200~x,y\n1,2\n2,3\n3,5\n4,4\n\x1b[201~", "go on")
        await send_input(websocket, "\r", "Learning to predict")
        await send_input(websocket, "G", "inputs are known")
        await send_input(websocket, "\x1b[27u", "Predict")
        await send_input(websocket, "S", "What to vary")
        await send_input(websocket, "\r", "alidation cost")


async def test_client_refuses_a_ragged_paste_without_allocating_its_cells(server):
    ragged_table = "x,y\n" + "1,2\n" * 9_000 + ",".join(["1"] * 4_900)
    async with aiohttp.ClientSession(server.url) as session:
        websocket = await session.ws_connect("/ws")
        await wait_for_text(websocket, "Start here")
        await send_input(websocket, f"\x1b[200~{ragged_table}\x1b[201~", "over the limit of 100")
        client = max(list_clients(server), key=lambda process: process.create_time())
        assert client.memory_info().rss < 400e6


async def test_default_bind_serves_a_proxy_only_with_the_token(server):
    token = re.search(r"followed by /(\w{16})/", server.banner)[1]
    host = "class.example.org"
    async with aiohttp.ClientSession(server.url) as session:
        assert await get_status(session, "/") == 200
        assert await get_status(session, "/", Host=host) == 403
        assert await get_status(session, "/", Forwarded="for=192.0.2.9") == 403
        assert await get_status(session, f"/{token}", Host=host) == 200
        headers = {"Host": host, "Origin": f"https://{host}:8443"}
        await wait_for_text(await session.ws_connect(f"/{token}/ws", headers=headers), "Start")


async def test_full_pool_evicts_a_detached_session_only_after_its_reservation(monkeypatch):
    async def run_without_process(session, *arguments):
        await asyncio.Event().wait()

    monkeypatch.setattr(ClientSession, "run", run_without_process)
    app = web.Application()
    app.router.add_get("/ws", SessionPool(None, 1, 3600).handle_websocket)
    async with TestClient(TestServer(app)) as session:
        websocket, _, _ = await connect_client(session)
        await websocket.close()
        assert (await (await session.ws_connect("/ws")).receive()).data == CloseCode.SERVER_FULL
        monkeypatch.setattr("explainer.tui.server.session_pool.RESERVATION_SECONDS", 0)
        assert (await connect_client(session))[2] == "new"


FORK_SCRIPT = """
import multiprocessing, os, random, sys
from pathlib import Path
import numpy.random, sympy.core.random
from explainer.tui.server.processes import restrict_process, write_client_files
from explainer.tui.server.server_config import ServedContent
from explainer.tui.settings import Settings
content_path = write_client_files(ServedContent(Settings()), Path(sys.argv[1]))
for _ in range(2):
    if not os.fork():
        restrict_process(content_path)
        print(random.random(), numpy.random.random(), sympy.core.random.random(), flush=True)
        print(multiprocessing.current_process().authkey.hex(), flush=True)
        os._exit(0)
    os.wait()
"""


def test_restrict_process_gives_each_fork_its_own_random_state_and_key(tmp_path):
    output = subprocess.check_output([sys.executable, "-c", FORK_SCRIPT, tmp_path], text=True)
    assert len(set(output.split())) == 8
