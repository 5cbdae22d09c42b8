"""The file picker: a directory listing that is filtered by a typed path."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import ClassVar, NamedTuple

from rich.filesize import decimal
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.geometry import clamp
from textual.widgets import Input

from explainer.errors import InputError
from explainer.tui.coalescing_worker import CoalescingWorker
from explainer.tui.widgets.bars import KeyHints, TitleBar
from explainer.tui.widgets.full_screen import FullScreen
from explainer.tui.widgets.menu import Menu, MenuItem
from explainer.tui.widgets.save_dialog import normalize_typed_path

KINDS_BY_SUFFIX = {
    **dict.fromkeys((".csv", ".tsv", ".tab"), "table"),
    **dict.fromkeys((".txt", ".dat", ".data"), "text"),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), "workbook"),
    ".toml": "problem",
}
# Matches TOML tables that no problem file has, to exclude files such as pyproject.toml.
_FOREIGN_SECTION = re.compile(rb"^\[(?!start\]|fixed\])[\w.-]+\]\s*$", re.MULTILINE)
_MAX_ENTRIES = 300


class FileEntry(NamedTuple):
    """A file or directory in a listing."""

    name: str
    path: Path
    kind: str
    size: int | None = None  # None for a directory


class DirectoryListing(NamedTuple):
    """The entries of `directory` that match a query, up to `_MAX_ENTRIES`."""

    directory: Path
    entries: list[FileEntry]
    omitted_count: int


def list_directory(base_directory: Path, query: str) -> DirectoryListing:
    """Return the entries that match the partial path `query`, relative to `base_directory`.

    Files with unknown suffixes are listed only if `query` includes part of their name.
    """
    parent, name_filter = os.path.split(normalize_typed_path(query))
    directory, name_filter = Path(os.path.abspath(base_directory / parent)), name_filter.casefold()
    try:
        matches = [entry for entry in os.scandir(directory) if name_filter in entry.name.casefold()]
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", "that is not a valid directory name")
        raise InputError(f"Cannot list {directory}: {reason}.") from None
    visible_entries = [entry for entry in matches if _should_list(entry, name_filter)]
    visible_entries.sort(key=lambda entry: _get_sort_key(entry, name_filter))
    entries = [_build_entry(entry) for entry in visible_entries[:_MAX_ENTRIES]]
    if directory != directory.parent and name_filter in ("", ".."):
        entries.insert(0, FileEntry("../", directory.parent, "the folder above"))
    if not query and directory != (home := Path(os.path.expanduser("~"))):
        entries.insert(0, FileEntry("~/", home, "your home folder"))
    return DirectoryListing(directory, entries, max(len(visible_entries) - _MAX_ENTRIES, 0))


def _detect_kind(entry: os.DirEntry[str]) -> str:
    kind = KINDS_BY_SUFFIX.get(os.path.splitext(entry.name)[1].lower(), "")
    if kind == "problem" and os.path.isfile(entry):
        with suppress(OSError), open(entry, "rb") as file:
            return "" if _FOREIGN_SECTION.search(file.read(4096)) else kind
    return kind


def _should_list(entry: os.DirEntry[str], name_filter: str) -> bool:
    if entry.name.startswith((".", "~$", "__")) and not (
        name_filter and entry.name.startswith(name_filter[0])
    ):
        return False
    return os.path.isdir(entry) or (
        bool(name_filter or _detect_kind(entry)) and os.path.isfile(entry)
    )


def _get_sort_key(entry: os.DirEntry[str], name_filter: str) -> tuple[object, ...]:
    name = entry.name.casefold()
    return name != name_filter, not name.startswith(name_filter), not _detect_kind(entry), name


def _build_entry(entry: os.DirEntry[str]) -> FileEntry:
    if os.path.isdir(entry):
        return FileEntry(entry.name + "/", Path(entry), "folder")
    size = 0
    with suppress(OSError):
        size = entry.stat().st_size
    return FileEntry(entry.name, Path(entry), _detect_kind(entry) or "file", size)


class FilePickerScreen(FullScreen[Path | None]):
    """Dismisses with the path of the selected file, or with None if cancelled."""

    ABOUT = (
        "Open a table (CSV, text or a workbook) or a problem file. Type part of a name to narrow "
        "the list, or type or drop a whole path."
    )
    DEFAULT_CSS = "FilePickerScreen Menu { height: 1fr; }"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("down", "move(1)", "choose", key_display="↑↓", tooltip="Choose a file or folder"),
        Binding("ctrl+o", "open", "open", key_display="enter", tooltip="Open it"),
        Binding("up", "move(-1)", show=False),
        Binding("pagedown", "move(10)", show=False),
        Binding("pageup", "move(-10)", show=False),
    ]

    def __init__(self, directory: Path) -> None:
        super().__init__()
        self._directory = directory
        self._is_open_pending = False  # Enter was pressed while the listing was stale
        self._listing_worker: CoalescingWorker[DirectoryListing] = CoalescingWorker(
            self, self._show_listing
        )
        self._path_input = Input(
            placeholder="Type part of a name, or a path", select_on_focus=False
        )
        self._menu = Menu(classes="pane")
        self._menu.can_focus = False

    def compose(self) -> ComposeResult:
        yield TitleBar("Open a file", "CSV, text, a workbook or a problem file")
        yield self._path_input
        yield self._menu
        yield KeyHints()

    def on_input_changed(self) -> None:
        directory, query = self._directory, self._path_input.value
        self._listing_worker.submit(lambda: list_directory(directory, query))

    def on_mount(self) -> None:
        self.on_input_changed()

    def _show_listing(self, listing: DirectoryListing | InputError) -> None:
        if self._listing_worker.is_busy:
            return
        entries = [] if isinstance(listing, InputError) else listing.entries
        child_indices = (
            index for index, entry in enumerate(entries) if entry.name not in ("~/", "../")
        )
        self._menu.show(map(_build_menu_item, entries), next(child_indices, -1))
        if isinstance(listing, InputError):
            title, subtitle = "", str(listing)
        else:
            has_files = any(entry.size is not None for entry in entries)
            title = str(listing.directory)
            subtitle = "" if has_files else "No table or problem file here"
            if listing.omitted_count:
                subtitle = f"{listing.omitted_count:,} more: type to narrow them down"
        max_width = max(self.app.size.width - 8, 20)
        self._menu.border_title = Content(self.app.sanitize_text(_truncate_left(title, max_width)))
        self._menu.border_subtitle = Content(
            self.app.sanitize_text(_truncate_left(subtitle, max_width))
        )
        if self._is_open_pending:
            self.action_open()

    def should_defer_key(self, key: str) -> bool:
        """Return whether `key` must wait for the pending listing, as ↑ and ↓ do."""
        return self._listing_worker.is_busy and (self._is_open_pending or key in ("up", "down"))

    def action_move(self, delta: int) -> None:
        self._menu.action_go(clamp(self._menu.index + delta, 0, len(self._menu.items) - 1))

    def on_input_submitted(self) -> None:
        self.action_open()

    def on_menu_chosen(self) -> None:
        self.action_open()

    def action_open(self) -> None:
        self._is_open_pending = self._listing_worker.is_busy
        if self._is_open_pending or self._menu.item is None:
            return
        entry: FileEntry = self._menu.item.value
        if entry.size is not None:
            self.dismiss(entry.path)
            return
        self._directory, self._path_input.value = entry.path, ""
        self.on_input_changed()


def _build_menu_item(entry: FileEntry) -> MenuItem:
    size = "" if entry.size is None else decimal(entry.size)
    return MenuItem(f"{entry.name:<32}", f"{entry.kind:<10}{size:>10}", entry)


def _truncate_left(text: str, max_width: int) -> str:
    return text if len(text) <= max_width else "…" + text[1 - max_width :]
