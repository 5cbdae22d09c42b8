"""The server's listening socket, and the URLs at which clients reach it."""

import errno
import io
import ipaddress
import re
import socket
import sys

import ifaddr
import segno

from explainer.errors import InputError

_QR_BORDER_WIDTH = 2  # in modules; with 4, the code would not fit a terminal of 24 lines
# Containers, virtual machines and VPNs, which a phone on the local network cannot reach.
_VIRTUAL_ADAPTER = re.compile(
    r"^(docker|br-|bridge|veth|virbr|vmnet|vboxnet|u?tun|tap|wg|tailscale|zt)|virtual|vpn", re.I
)


def create_listener(host: str, port: int) -> socket.socket:
    """Return a socket listening on `host` and `port`, or raise InputError if binding fails."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host.strip("[]"), port), family=family)
    except (OSError, TypeError, ValueError) as error:
        error_code = getattr(error, "errno", None)
    if error_code == errno.EADDRINUSE:
        raise InputError(
            f"Port {port} is in use, perhaps by another explainer serve. "
            f"Stop that one, or choose another port: --port {port % 65535 + 1}"
        )
    if error_code == errno.EACCES:
        raise InputError(
            f"Port {port} needs administrator privileges. Choose a port above 1023: --port 8000"
        )
    raise InputError(
        f"--host {host} is not an address of this computer. "
        "To let others on your network join, use: --host 0.0.0.0"
    )


def is_loopback(host: str) -> bool:
    """Return whether `host` is "localhost" or a loopback IP address."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def list_class_urls(host: str, port: int, token: str, public_url: str | None) -> list[str]:
    """Return the URLs that other computers can open, the likeliest first; none for loopback."""
    if public_url:
        return [f"{public_url}/{token}/"]
    if is_loopback(host):
        return []
    hosts = _list_local_addresses() if ipaddress.ip_address(host).is_unspecified else [host]
    return [f"{_format_url(address, port)}/{token}/" for address in hosts]


def format_addresses(host: str, port: int, token: str, public_url: str | None) -> str:
    """Return the lines that tell the teacher which URL to open for a server bound to `host`."""
    if not (urls := list_class_urls(host, port, token, public_url)):
        return (
            f"Open {_format_url(host, port)} in a browser.\n"
            "Only this computer can reach it. For a class, with a QR code, add: --host 0.0.0.0\n"
            f"Behind a proxy, the class opens the proxy's address followed by /{token}/"
        )
    return (
        f"The class opens {' or '.join(urls)} in a browser.\n"
        "Anyone who has that address can join, and see the data that you serve.\n"
        f"The server listens on {_format_url(host, port)}"
    )


def format_qr_code(url: str, ascii_only: bool) -> str:
    """Return the lines of a QR code of `url`, followed by `url`.

    In a terminal it is white and black in any theme, as some cameras read no inverted code.
    """
    code, output = segno.make_qr(url), io.StringIO()
    if ascii_only or not sys.stdout.encoding.lower().startswith("utf"):
        rows = code.matrix_iter(border=_QR_BORDER_WIDTH)
        lines = ["".join("  " if is_dark else "##" for is_dark in row) for row in rows]
    else:
        code.terminal(output, border=_QR_BORDER_WIDTH, compact=True)
        lines = output.getvalue().splitlines()
    if sys.stdout.isatty():
        lines = [f"\x1b[38;5;231;48;5;16m{line}\x1b[0m" for line in lines]
    return "\n".join([*lines, url])


def _list_local_addresses() -> list[str]:
    """Return this computer's IPv4 addresses, with those of virtual adapters last."""
    adapters = sorted(
        ifaddr.get_adapters(), key=lambda adapter: bool(_VIRTUAL_ADAPTER.search(adapter.nice_name))
    )
    adapter_ips = [ip.ip for adapter in adapters for ip in adapter.ips]
    addresses = [ipaddress.ip_address(ip) for ip in adapter_ips if isinstance(ip, str)]
    routable_addresses = [str(ip) for ip in addresses if not (ip.is_loopback or ip.is_link_local)]
    return routable_addresses or [socket.gethostname()]


def _format_url(host: str, port: int) -> str:
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
