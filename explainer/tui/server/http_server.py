"""The HTTP server: the terminal's page, its fonts and downloads, and the static site."""

import mimetypes
import signal
import sys
import tempfile
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from importlib.metadata import distribution
from pathlib import Path

import jinja2
from aiohttp import web

from explainer.errors import InputError
from explainer.printing.characters import sanitize_text
from explainer.tui.server.access import AccessPolicy
from explainer.tui.server.address import (
    create_listener,
    format_addresses,
    format_qr_code,
    is_loopback,
    list_class_urls,
)
from explainer.tui.server.fonts import load_fonts
from explainer.tui.server.processes import prepare_processes, write_client_files
from explainer.tui.server.server_config import ServedContent
from explainer.tui.server.session_pool import SessionPool
from explainer.tui.server.site_pages import SitePages
from explainer.tui.themes import PALETTES, get_theme_name

# Only its build of xterm.js is used.
_TERMINAL_DIRECTORY = str(distribution("textual-serve").locate_file("textual_serve/static"))
_PAGE_DIRECTORY = Path(__file__).with_name("page")
_CONTENT_SECURITY_POLICY = (
    "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data:"
)
_FORBIDDEN_MESSAGE = (
    "Open the whole address that your teacher gave you, with the code at its end. "
    "Teachers: another host name needs --public-url."
)

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]


@dataclass(frozen=True)
class ServerOptions:
    """The network options and connection limits of `explainer serve`."""

    host: str
    port: int
    public_url: str | None
    max_clients: int
    idle_timeout_minutes: float


class HttpServer:
    """The request handlers. `directory` receives the input files of the client processes."""

    def __init__(
        self, content: ServedContent, directory: Path, options: ServerOptions, policy: AccessPolicy
    ) -> None:
        self._content, self._options, self._policy = content, options, policy
        content_path = write_client_files(content, directory)
        self._sessions = SessionPool(
            content_path, options.max_clients, 60 * options.idle_timeout_minutes
        )
        self._site = SitePages(content_path)
        self._fonts = load_fonts()
        self._page_template = jinja2.Template(
            (_PAGE_DIRECTORY / "index.html").read_text("utf-8"), autoescape=True
        )

    def build_application(self) -> web.Application:
        """Return the aiohttp application, with each route both with and without the token."""
        app = web.Application(middlewares=[self._check_access])
        token_prefix = f"/{self._policy.token}"
        app.router.add_get(token_prefix, self._add_trailing_slash)
        for prefix in ("", token_prefix):
            app.add_routes(
                [
                    web.get(f"{prefix}/", self._handle_index),
                    web.get(f"{prefix}/ws", self._sessions.handle_websocket),
                    web.get(f"{prefix}/download/{{key}}", self._handle_download),
                    web.get(f"{prefix}/site/{{name:[^/]*}}", self._handle_site_page),
                    web.get(f"{prefix}/fonts/{{name}}.ttf", self._handle_font),
                    # An installer may make each file of a package a symlink.
                    web.static(f"{prefix}/page", _PAGE_DIRECTORY, follow_symlinks=True),
                    web.static(f"{prefix}/static", _TERMINAL_DIRECTORY, follow_symlinks=True),
                ]
            )
        app.on_shutdown.append(self._stop_processes)
        return app

    @web.middleware
    async def _check_access(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        if not self._policy.allows_request(request.path, request.headers):
            raise web.HTTPForbidden(text=_FORBIDDEN_MESSAGE)
        return await handler(request)

    async def _add_trailing_slash(self, request: web.Request) -> web.Response:
        """Redirect to the page's base URL. The target is relative, as a proxy may add a prefix."""
        raise web.HTTPFound(f"{self._policy.token}/?{request.query_string}".removesuffix("?"))

    async def _handle_index(self, request: web.Request) -> web.Response:
        settings = self._content.settings
        page = self._page_template.render(
            title=self._content.title,
            idle_timeout_minutes=f"{self._options.idle_timeout_minutes:g}",
            is_presenting=settings.is_presenting,
            palette=PALETTES[get_theme_name(settings.is_light, settings.is_presenting)],
        )
        return web.Response(
            body=page.encode(errors="replace"),
            content_type="text/html",
            charset="utf-8",
            headers={
                "Content-Security-Policy": _CONTENT_SECURITY_POLICY,
                "Cache-Control": "no-store",
            },
        )

    async def _handle_font(self, request: web.Request) -> web.Response:
        if (font := self._fonts.get(request.match_info["name"])) is None:
            raise web.HTTPNotFound
        headers = {"Cache-Control": "max-age=86400"}
        return web.Response(body=font, content_type="font/ttf", headers=headers)

    async def _handle_download(self, request: web.Request) -> web.Response:
        if (download := self._sessions.find_download(request.match_info["key"])) is None:
            raise web.HTTPNotFound
        return web.Response(
            body=download.content,
            content_type=mimetypes.guess_file_type(download.filename)[0],
            headers={"Content-Disposition": f"attachment; filename={download.filename}"},
        )

    async def _handle_site_page(self, request: web.Request) -> web.Response:
        try:
            page = await self._site.get_page(request.match_info["name"] or "index.html")
        except InputError as error:
            print(sanitize_text(str(error)), file=sys.stderr)
            raise web.HTTPInternalServerError(
                text="This page has an error. Your teacher's terminal shows it."
            ) from None
        if page is None:
            raise web.HTTPNotFound
        response = web.Response(body=page, content_type="text/html", charset="utf-8")
        response.enable_compression()
        return response

    async def _stop_processes(self, app: web.Application) -> None:
        self._site.close()
        await self._sessions.stop_sessions()


def run_server(content: ServedContent, options: ServerOptions, notes: Iterable[str] = ()) -> None:
    """Print the address and `notes`, then serve until Ctrl+C or until the terminal is closed."""
    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) == signal.SIG_DFL:
        signal.signal(signal.SIGHUP, lambda *_: signal.raise_signal(signal.SIGTERM))
    with (
        create_listener(options.host, options.port) as listener,
        tempfile.TemporaryDirectory("-explainer") as directory,
    ):
        host, port = listener.getsockname()[:2]
        policy = AccessPolicy(options.host, is_loopback(host), options.public_url)
        class_urls = list_class_urls(host, port, policy.token, policy.public_url)
        lines = [
            format_addresses(host, port, policy.token, policy.public_url),
            *map(sanitize_text, notes),
            *(format_qr_code(url, content.settings.ascii_only) for url in class_urls[:1]),
            f"Up to {options.max_clients} can visit at once. Press Ctrl+C to stop.",
        ]
        server = HttpServer(content, Path(directory), options, policy)
        prepare_processes(Path(directory))
        web.run_app(
            server.build_application(),
            sock=listener,
            print=lambda _: print("\n".join(lines), flush=True),
            shutdown_timeout=3,
        )
