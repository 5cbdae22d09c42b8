import re
import shlex
import socket
import threading
from contextlib import closing, suppress
from urllib.parse import urlsplit

from tests.support.browser import browser  # noqa: F401
from tests.support.server import start_server, strip_escape_sequences

# Measures glyph widths: braille and subscripts must be as wide as a letter in the served fonts.
GLYPH_WIDTHS_SCRIPT = """() => {
  const context = document.createElement("canvas").getContext("2d");
  context.font = "100px 'Roboto Mono', serif";
  return [..."m⣿ᵢ∂"].map((char) => Math.round(context.measureText(char).width));
}"""


class BrowserClient:
    def __init__(self, page, url):
        self.page, self.output = page, b""
        page.set_default_timeout(120_000)
        page.on("websocket", self._record_websocket)
        page.goto(url)

    def _record_websocket(self, websocket):
        self.output = b""
        websocket.on("framereceived", self._record_frame)

    def _record_frame(self, frame):
        self.output += frame if isinstance(frame, bytes) else b""

    def wait_for_text(self, expected):
        for _ in range(1200):
            if expected in strip_escape_sequences(self.output):
                return
            self.page.wait_for_timeout(50)
        raise TimeoutError(f"{expected!r} is not in {strip_escape_sequences(self.output)!r}")

    def press(self, key, expected):
        self.output = b""
        self.page.keyboard.press(key)
        self.wait_for_text(expected)


class TcpRelay:
    """Forwards connections on loopback to `server`. While that is None, it drops them."""

    def __init__(self):
        self.server, self._connections = None, []
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}/"
        threading.Thread(target=self._accept_connections, daemon=True).start()

    def disconnect(self):
        self.server = None
        while self._connections:
            with suppress(OSError), self._connections.pop() as connection:
                connection.shutdown(socket.SHUT_RDWR)

    def close(self):
        self._connections.append(self._listener)
        self.disconnect()

    def _accept_connections(self):
        with suppress(OSError):
            while connection := self._listener.accept()[0]:
                if (server := self.server) is None:
                    connection.close()
                    continue
                upstream = socket.create_connection(("127.0.0.1", urlsplit(server.url).port))
                self._connections += [connection, upstream]
                for pair in ((connection, upstream), (upstream, connection)):
                    threading.Thread(target=self._copy_bytes, args=pair, daemon=True).start()

    def _copy_bytes(self, source, destination):
        with suppress(OSError):
            while data := source.recv(65536):
                destination.sendall(data)
            destination.shutdown(socket.SHUT_WR)


def test_browser_client_resumes_after_disconnection_reload_and_restart(browser, tmp_path):  # noqa: F811
    lesson_path = tmp_path / "trees.md"
    pages = "".join(f"\n## {name}\n\nAbout {name}s.\n" for name in ("Oak", "Ash", "Elm", "Yew"))
    lesson_path.write_text(f"# Trees\n\nOurs.\n{pages}")
    with (
        closing(TcpRelay()) as relay,
        browser.new_context(viewport={"width": 760, "height": 450}) as context,
    ):
        with start_server(f"{lesson_path} --visitors 2") as relay.server:
            server, client = relay.server, BrowserClient(context.new_page(), relay.url)
            client.wait_for_text("Oaks")
            client.press("Enter", expected="Ashs")
            client.press("?", expected="Keys here")  # a state that saved progress cannot restore

            relay.disconnect()
            client.page.get_by_text("Reconnecting").wait_for()
            client.output, relay.server = b"", server
            client.wait_for_text("Keys here")

            client.page.goto("about:blank")
            client.output = b""
            client.page.go_back()
            client.wait_for_text("Keys here")

            with client.page.expect_popup() as popup:  # copies sessionStorage, as a duplicate does
                client.page.evaluate("open(location.href)")
            popup.value.get_by_text("a visit of its own").wait_for(timeout=120_000)
            popup.value.close()

            client.output = b""
            client.page.reload()  # the server is full, with the duplicate's detached session
            client.wait_for_text("Keys here")
            client.press("Escape", expected="Ashs")
            client.press("Enter", expected="Elms")
            client.page.wait_for_function(
                "() => Object.values(localStorage).join().includes('Elm')"
            )
            assert str(tmp_path.parent) not in client.page.evaluate("JSON.stringify(localStorage)")

            with browser.new_context(viewport={"width": 390, "height": 844}) as phone_context:
                phone = BrowserClient(phone_context.new_page(), relay.url).page
                phone.get_by_role("button", name="keyboard version").click()
                phone.get_by_text("every place is taken").wait_for()
                phone.reload()
                phone.get_by_role("link", name="pages for phones").click()
                phone.get_by_role("link", name="Trees").click()
                phone.get_by_text("About Oaks.").wait_for()
            relay.disconnect()

        with start_server(str(lesson_path)) as relay.server:
            client.page.get_by_text("Your last visit has ended").wait_for()
            client.wait_for_text("Elms")


def test_browser_client_navigates_served_file_and_downloads_notes(browser, tmp_path):  # noqa: F811
    data_path = tmp_path / "marks; $(touch made) 'x'.csv"
    data_path.write_text("hours,mark\n1,2\n2,3\n3,5\n")
    title, requests = "<b>Marks</b>", []
    with (
        start_server(shlex.join([str(data_path), "--title", title]), cwd=tmp_path) as server,
        browser.new_context(viewport={"width": 760, "height": 450}) as context,
    ):
        context.on("request", lambda request: requests.append(request.url))
        # Simulate a proxy with another host name, which Chromium itself resolves to loopback.
        token = re.search(r"followed by (/\w+/)", server.banner)[1]
        url = server.url.replace("127.0.0.1", "class.localhost") + token
        client = BrowserClient(context.new_page(), url)
        client.wait_for_text("hours")
        assert client.page.title() == title
        assert client.page.evaluate(GLYPH_WIDTHS_SCRIPT) == [60] * 4

        client.press("n", expected="step 0")
        client.press("x", expected="Markdown")
        for _ in range(5):
            client.page.keyboard.press("ArrowDown")
        with client.page.expect_download() as download:
            client.page.keyboard.press("Enter")
        notes = download.value.path().read_text("utf-8")
        assert title in notes
        assert str(tmp_path) not in notes

        client.press("q", expected="End this visit?")
        client.page.keyboard.press("y")
        client.page.get_by_role("link", name="Start again").wait_for()
    assert all(request.startswith(url) for request in requests)
    assert list(tmp_path.iterdir()) == [data_path]
