"""Export of a screen's content to a file, or as a download for a remote client."""

import io
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import ClassVar, NamedTuple

from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from explainer.api.renderable import Renderable
from explainer.document import Style
from explainer.rendering.formats import infer_format
from explainer.rendering.options import PrintOptions
from explainer.reports.sections import SECTION_DESCRIPTIONS
from explainer.tui.context import AppContext
from explainer.tui.widgets.dialogs import ChoiceDialog, Dialog
from explainer.tui.widgets.menu import Menu, MenuItem
from explainer.tui.widgets.save_dialog import open_save_dialog
from explainer.tui.workers import run_in_background


class _ExportChoice(NamedTuple):
    label: str
    description: str
    filename: str
    is_slides: bool = False


_EXPORT_CHOICES = (
    _ExportChoice("PDF", "lecture notes, to read or print", "notes.pdf"),
    _ExportChoice("Slides", "a PDF with one idea a page", "slides.pdf", is_slides=True),
    _ExportChoice("Web page", "one HTML file that works offline", "notes.html"),
    _ExportChoice("Markdown", "for GitHub or Jupyter", "notes.md"),
    _ExportChoice("LaTeX", "to edit, or to paste into homework", "notes.tex"),
    _ExportChoice("Text", "as it looks here", "notes.txt"),
    _ExportChoice("Python", "a NumPy script of this descent", "descent.py"),
    _ExportChoice("JSON", "the numbers, for a program", "numbers.json"),
)
_SECTIONS_CHOICE = _ExportChoice("Sections…", "all; choose fewer for a short handout", "")


class _SectionsDialog(Dialog[frozenset[str]]):
    """A checklist of section names that dismisses with the selected ones."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("space", "toggle_section", "tick"),
        Binding("a", "toggle_all", "all or none"),
        Binding("enter", "accept", "done", priority=True),
    ]

    def __init__(self, names: tuple[str, ...], selected_names: frozenset[str]) -> None:
        super().__init__("Sections to export")
        self._names, self._selected_names = names, selected_names

    def compose_content(self) -> ComposeResult:
        yield Menu(self._build_items())

    def _build_items(self) -> list[MenuItem]:
        return [
            MenuItem(
                f"[{'x' if name in self._selected_names else ' '}] {name}",
                SECTION_DESCRIPTIONS[name],
                name,
            )
            for name in self._names
        ]

    def _select_sections(self, names: frozenset[str]) -> None:
        self._selected_names, menu = names, self.query_one(Menu)
        menu.show(self._build_items(), menu.index)

    def action_toggle_section(self) -> None:
        self._select_sections(self._selected_names ^ {self._names[self.query_one(Menu).index]})

    def action_toggle_all(self) -> None:
        has_all = len(self._selected_names) == len(self._names)
        self._select_sections(frozenset(() if has_all else self._names))

    def on_menu_chosen(self, event: Menu.Chosen) -> None:
        self._select_sections(self._selected_names ^ {event.value})

    def action_accept(self) -> None:
        if self._selected_names:
            self.dismiss(self._selected_names)
        else:
            self.notify("Tick at least one section, with the space bar.")


def open_export_dialog(
    app: AppContext, printout: Renderable, sections: frozenset[str] | None = None
) -> None:
    """Prompt for a format and the `sections` of `printout`, then save or download it."""
    names = printout.section_names

    def handle_sections(selected_names: frozenset[str] | None) -> None:
        selected_names = selected_names or sections
        open_export_dialog(app, printout, None if selected_names == set(names) else selected_names)

    def handle_choice(choice: _ExportChoice | None) -> None:
        if choice is _SECTIONS_CHOICE:
            app.push_screen(_SectionsDialog(names, sections or frozenset(names)), handle_sections)
        elif choice:
            _export_as(app, printout, choice, replace(app.settings.style, sections=sections))

    choices = [
        (choice.label, choice.description, choice)
        for choice in _EXPORT_CHOICES
        if infer_format(choice.filename) in printout.formats
    ]
    if len(names) > 1:
        selection = ", ".join(name for name in names if name in (sections or ()))
        choices.append(
            (_SECTIONS_CHOICE.label, selection or _SECTIONS_CHOICE.description, _SECTIONS_CHOICE)
        )
    app.push_screen(ChoiceDialog("Export as", choices), handle_choice)


def _export_as(app: AppContext, printout: Renderable, choice: _ExportChoice, style: Style) -> None:
    output_format = infer_format(choice.filename)
    options = PrintOptions(
        slides=choice.is_slides, detail=style.detail, ascii=app.settings.ascii_only
    )

    def write_file(path: Path) -> None:
        printout.write(str(path), output_format, style, options)

    def deliver_download(content: bytes) -> None:
        app.deliver_binary(io.BytesIO(content), save_directory=".", save_filename=choice.filename)
        app.notify(f"Your browser is downloading {choice.filename}.")

    if app.settings.is_remote:
        job = partial(printout.render, output_format, style, options)
        run_in_background(app, job, deliver_download, status=f"Making {choice.filename}")
    else:
        open_save_dialog(
            app, f"Export as {choice.label}", choice.filename, write_file, printout.source_paths
        )
