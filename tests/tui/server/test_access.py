import re
from types import SimpleNamespace

import aiohttp
import ifaddr
import pytest
import segno

from explainer.errors import InputError
from explainer.tui.server.access import AccessPolicy
from explainer.tui.server.address import format_addresses, format_qr_code
from tests.support.server import get_status, start_server

PROXY_URL = "https://class.example.org/week3"


def test_format_addresses_gives_a_reachable_address_with_the_token(monkeypatch):
    addresses = ["127.0.0.1", "169.254.3.4", ("fe80::1", 0, 2), "192.0.2.7"]
    adapter = SimpleNamespace(ips=[SimpleNamespace(ip=ip) for ip in addresses], nice_name="en0")
    bridge = SimpleNamespace(ips=[SimpleNamespace(ip="198.51.100.1")], nice_name="docker0")
    monkeypatch.setattr(ifaddr, "get_adapters", lambda: [bridge, adapter])
    message = format_addresses("0.0.0.0", 8000, "secret", None)
    assert message.startswith("The class opens http://192.0.2.7:8000/secret/ or http://198.")


def test_format_qr_code_draws_light_modules_as_blocks():
    lines = format_qr_code(PROXY_URL, ascii_only=False).splitlines()[:-1]
    rows = [[char not in blocks for char in line] for line in lines for blocks in ("█▀", "█▄")]
    expected = [[*map(bool, row)] for row in segno.make_qr(PROXY_URL).matrix_iter(border=2)]
    assert rows[: len(expected)] == expected


@pytest.mark.parametrize(
    ("path", "headers", "expected"),
    [
        ("/{}/", {"Host": "192.0.2.7:8000"}, True),
        ("/{}/ws", {"Host": "[2001:db8::7]:8000", "Origin": "http://[2001:db8::7]:8000"}, True),
        ("/", {"Host": "192.0.2.7:8000"}, False),
        ("/ws", {"Host": "localhost:8000"}, False),
        ("/{}x/", {"Host": "192.0.2.7:8000"}, False),
        ("/é/", {"Host": "192.0.2.7:8000"}, False),
        ("/{}/ws", {"Host": "rebound.test:8000", "Origin": "http://rebound.test:8000"}, False),
        ("/{}/ws", {"Host": "192.0.2.7:8000", "Origin": "http://elsewhere.test"}, False),
        ("/{}/ws", {"Host": "192.0.2.7:8000", "Origin": "null"}, False),
        ("/{}/", {"Host": "[broken"}, False),
        ("/{}/", {}, False),
    ],
)
def test_policy_on_a_network_requires_the_token_and_a_known_host(path, headers, expected):
    policy = AccessPolicy("0.0.0.0", binds_loopback=False)
    assert policy.allows_request(path.format(policy.token), headers) is expected


def test_policy_token_differs_for_each_server():
    assert len({AccessPolicy("0.0.0.0", binds_loopback=False).token for _ in range(50)}) == 50


@pytest.mark.parametrize("url", ["class.example.org", "https://", "https://a.test/?b=1"])
def test_policy_rejects_a_malformed_public_url(url):
    with pytest.raises(InputError, match="--public-url"):
        AccessPolicy("127.0.0.1", binds_loopback=True, public_url=url)


async def test_public_url_requires_the_token_and_rejects_other_hosts():
    with start_server(f"--public-url {PROXY_URL}/") as server:
        token = re.match(rf"The class opens {PROXY_URL}/(\w{{16}})/ ", server.banner)[1]
        assert format_qr_code(f"{PROXY_URL}/{token}/", ascii_only=False) in server.banner
        async with aiohttp.ClientSession(server.url) as session:
            for path in ("/", "/ws", "/site/", "/page/page.js", "/download/key"):
                assert await get_status(session, path) == 403
            assert await get_status(session, f"/{token}/", Host="class.example.org") == 200
            assert (
                await get_status(session, f"/{token}/", Origin="https://class.example.org") == 200
            )
            assert await get_status(session, f"/{token}/", Host="rebound.test") == 403
