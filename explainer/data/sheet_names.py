"""The names of a workbook's visible sheets."""

import os

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum


def read_sheet_names(path: str) -> list[str]:
    """Return the visible worksheet names, or [] if `path` is not a readable workbook.

    The size limits are not checked, so the workbook must have been loaded before.
    """
    try:
        with open(os.path.expanduser(path), "rb") as file:
            sheets = CalamineWorkbook.from_filelike(file).sheets_metadata
    except OSError, CalamineError:
        return []
    visible_worksheet = SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible
    return [sheet.name for sheet in sheets if (sheet.typ, sheet.visible) == visible_worksheet]
