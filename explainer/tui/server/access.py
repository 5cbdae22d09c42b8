"""The access policy for HTTP requests: token, Host header and Origin header."""

import ipaddress
import secrets
import socket
from collections.abc import Mapping
from urllib.parse import urlsplit

from explainer.errors import InputError
from explainer.tui.server.address import is_loopback

_TOKEN_ALPHABET = "abcdefghjkmnpqrstuvwxyz23456789"  # without look-alikes, since students type it
_TOKEN_LENGTH = 16  # 79 bits
_PROXY_HEADERS = ("Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Real-IP")


class AccessPolicy:
    """Requires a token in the path of every request but a direct one over loopback.

    `host` and `public_url` are the values of --host and --public-url.
    """

    def __init__(self, host: str, binds_loopback: bool, public_url: str | None = None) -> None:
        self.token = "".join(secrets.choice(_TOKEN_ALPHABET) for _ in range(_TOKEN_LENGTH))
        self.public_url = public_url and _validate_public_url(public_url)
        self.is_local_only = binds_loopback and not public_url
        self._public_hostname = _parse_hostname(public_url or "")
        local_hostname = socket.gethostname().lower()
        self._hostnames = {"localhost", host.lower(), local_hostname, f"{local_hostname}.local"}

    def allows_request(self, path: str, headers: Mapping[str, str]) -> bool:
        """Return whether to serve a request for `path` with these `headers`."""
        host, origin = headers.get("Host", ""), headers.get("Origin")
        if (hostname := _parse_hostname(f"//{host}")) is None:
            return False
        if not self._has_token(path):
            is_direct = is_loopback(hostname) and not any(key in headers for key in _PROXY_HEADERS)
            is_same_origin = origin is None or origin.partition("://")[2] == host
            return self.is_local_only and is_direct and is_same_origin
        # Ports are not compared, because a proxy may drop the port from the Host header.
        origins = {hostname, self._public_hostname or hostname}
        is_same_site = origin is None or _parse_hostname(origin) in origins
        # On loopback, an unknown name with the token is that of a proxy on this computer.
        return is_same_site and (self.is_local_only or self._is_known_host(hostname))

    def _has_token(self, path: str) -> bool:
        first_segment = path.removeprefix("/").partition("/")[0]
        return first_segment.isascii() and secrets.compare_digest(first_segment, self.token)

    def _is_known_host(self, hostname: str) -> bool:
        """Return True for a configured name or any IP address (DNS rebinding needs a name)."""
        try:
            ipaddress.ip_address(hostname)
        except ValueError:
            return hostname in self._hostnames or hostname == self._public_hostname
        return True


def _parse_hostname(url: str) -> str | None:
    try:
        return urlsplit(url).hostname
    except ValueError:
        return None


def _validate_public_url(url: str) -> str:
    if not (url.startswith(("http://", "https://")) and _parse_hostname(url)) or {*"?# "} & {*url}:
        raise InputError(
            f"--public-url {url} is not a web address without a query. "
            "Give the address that the class opens, such as https://class.example.org"
        )
    return url.rstrip("/")
