import asyncio
import contextlib
import os
import shutil
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import aiohttp
import pytest

from explainer import client_limits, explain, sweep
from explainer.errors import InputError
from explainer.problem.examples import LESSONS_DIRECTORY
from explainer.tui.server.client_driver import ServerConnection
from explainer.tui.server.client_session import CloseCode
from explainer.tui.server.protocol import Output
from tests.support.commands import run_command
from tests.support.server import list_clients, send_input, start_server, wait_for_text

PACKAGE_DIRECTORY = Path(client_limits.__file__).parent


async def test_server_limits_clients_and_cleans_up_on_exit(tmp_path):
    with start_server("--visitors 1", env={"TMPDIR": str(tmp_path)}) as server:
        async with aiohttp.ClientSession(server.url) as session:
            for header in ({"Origin": "null"}, {"Host": "elsewhere.test"}):
                assert (await session.get("/ws", headers=header)).status == 403
            assert (await session.get("/static/")).status == 403

            first_websocket = await session.ws_connect("/ws")
            await wait_for_text(first_websocket, "Start here")
            assert (await (await session.ws_connect("/ws")).receive()).data == CloseCode.SERVER_FULL

            await first_websocket.close()
            await wait_for_text(await session.ws_connect("/ws"), "Start here")
            (client,) = list_clients(server)
            server.send_signal(signal.SIGINT)
            assert server.wait(60) == 0
        assert not client.is_running()
        assert server.stderr.read() == b""
    assert not list(tmp_path.iterdir())


async def test_idle_timeout_disconnects_client_that_only_pings():
    with start_server("--visitors 1 --idle-timeout 0.01") as server:
        async with aiohttp.ClientSession(server.url) as session, asyncio.timeout(60):
            websocket = await session.ws_connect("/ws")
            async for _ in websocket:
                with contextlib.suppress(ConnectionError):
                    await websocket.send_json(["ping", 1])
            # A ping that crosses the close frame resets the connection, which loses the code.
            assert websocket.close_code in (
                CloseCode.SESSION_ENDED,
                aiohttp.WSCloseCode.ABNORMAL_CLOSURE,
            )


async def test_client_starts_when_the_install_and_each_file_are_symlinks(tmp_path):
    for directory in (PACKAGE_DIRECTORY, LESSONS_DIRECTORY):
        shutil.copytree(directory, tmp_path / "links" / directory.name, copy_function=os.symlink)
    (install := tmp_path / "install").symlink_to(tmp_path / "links")
    with start_server("houses", cwd=tmp_path, env={"PYTHONPATH": str(install)}) as server:
        async with aiohttp.ClientSession(server.url) as session:
            assert (await session.get("/page/page.js")).status == 200
            websocket = await session.ws_connect("/ws")
            await wait_for_text(websocket, "size")
            await send_input(websocket, "d", "How it was read")


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"table": "x,y\n" + "1,2\n3,5\n" * 30_000}, "100,000 cells"),
        ({"table": "\n".join([",".join(map(str, range(101)))] * 3)}, "100 columns"),
        ({"objective": " + ".join(f"w{index}^2" for index in range(101))}, "100 parameters"),
        ({"objective": "norm(W)^2", "shapes": {"W": "11x10"}}, "100 parameters"),
        (
            {"table": "a,y\n" + "1,2\n3,5\n" * 500, "model": "y = sum(w w^T a)", "shapes": "w=50"},
            "2,000,000 array entries",
        ),
        ({"objective": "w^2", "steps": 1_000_001}, "1,000,000 steps"),
        ({"table": "x,y\n1,2\n3,5\n4,4", "epochs": 400_000, "batch": 1}, "1,000,000 steps"),
    ],
)
def test_client_limits_refuse_a_larger_problem(options, expected, monkeypatch):
    monkeypatch.setattr(client_limits, "_active_limits", {})
    client_limits.set_client_limits(client_limits.DEFAULT_CLIENT_LIMITS)
    with pytest.raises(InputError, match=f"over the limit of {expected} for a visitor"):
        explain(**options)


def test_client_limits_count_the_steps_of_a_whole_sweep(monkeypatch):
    monkeypatch.setattr(client_limits, "_active_limits", {"steps": 25})
    sweep(objective="w^2", start=1, steps=10, vary="rate=0.01,0.02")
    with pytest.raises(InputError, match="over the limit of 25 steps"):
        sweep(objective="w^2", start=1, steps=10, vary="rate=0.01,0.02,0.03")


# Windows has no fork server.
SPAWN_ONLY_SCRIPT = """
import multiprocessing, sys
multiprocessing.get_all_start_methods = lambda: ["spawn"]
from explainer.cli import main
sys.exit(main())
"""


async def test_spawned_client_admits_the_served_problem():
    with start_server(
        "houses --steps 1000001", entry_arguments=["-c", SPAWN_ONLY_SCRIPT]
    ) as server:
        async with aiohttp.ClientSession(server.url) as session:
            await wait_for_text(await session.ws_connect("/ws"), "size")


def test_connection_does_not_interleave_concurrent_messages():
    messages = [Output(bytes([value]) * 300_000) for value in range(8)]
    sender, receiver = socket.socketpair()
    with sender, receiver, ThreadPoolExecutor(2) as executor:
        executor.map(ServerConnection(sender).send_message, messages)
        received = [ServerConnection(receiver).receive_message(60) for _ in messages]
    assert sorted(received, key=lambda message: message.content) == messages


def test_serve_rejects_port_in_use():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        result = run_command(f"serve --port {listener.getsockname()[1]}")
    assert result.status == 2
    assert "is in use" in result.stderr


@pytest.mark.parametrize(
    ("command_line", "expected_message"),
    [
        ("serve housse", "Did you mean houses?"),
        ("serve houses --target cost", "cost"),
        ("serve 99", "no lesson called 99"),
        ("serve 2 --rate 1", "Leave out --rate"),
        ("serve --idle-timeout nan", "number of minutes"),
        ("serve --host ''", "needs an address"),
    ],
)
def test_serve_rejects_invalid_arguments_before_listening(command_line, expected_message):
    result = run_command(command_line)
    assert result.status == 2
    assert expected_message in result.stderr


AUDIT_HOOK_SCRIPT = """
import os, sys
from pathlib import Path
from explainer.tui.server.audit_hook import install_audit_hook
private, published = map(Path, sys.argv[1:])
install_audit_hook([published])
print((published / "a.csv").read_text())
for attempt in (
    (private / "a.csv").read_text,
    (published / ".." / private.name / "a.csv").read_text,
    lambda: os.listdir(private),
    (published / "new").touch,
    (published / "a.csv").unlink,
):
    try:
        attempt()
    except PermissionError:
        print("refused")
"""


def test_audit_hook_denies_unpublished_reads_and_all_writes(tmp_path):
    private, published, cache = (tmp_path / name for name in ("class-marks", "class", "cache"))
    for directory in (private, published, cache):
        directory.mkdir()
        (directory / "a.csv").write_text(directory.name)
    command = [sys.executable, "-c", AUDIT_HOOK_SCRIPT, private, published]
    result = subprocess.run(command, cwd=cache, capture_output=True, text=True, check=True)
    assert result.stdout.split() == ["class", *["refused"] * 5]
