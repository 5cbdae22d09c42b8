"""The hidden rows and columns of an xls sheet."""

import io

lazy import xlrd

from explainer.data.readers.sheet_structure import SheetStructure


def scan_xls_sheet(data: bytes, sheet_name: str) -> SheetStructure:
    """Return the structure of the sheet, without its merged ranges, which calamine reports."""
    try:
        with xlrd.open_workbook(
            file_contents=data,
            logfile=io.StringIO(),
            formatting_info=True,
            on_demand=True,
            ragged_rows=True,
            ignore_workbook_corruption=True,
        ) as book:
            sheet = book.sheet_by_name(sheet_name)
    except MemoryError:
        raise
    except Exception as error:  # xlrd reports a damaged record with any exception type
        raise ValueError(f"xlrd cannot read the sheet {sheet_name!r}") from error
    return SheetStructure(
        hidden_rows=[range(i, i + 1) for i, row in sheet.rowinfo_map.items() if row.hidden],
        hidden_columns=[range(i, i + 1) for i, info in sheet.colinfo_map.items() if info.hidden],
    )
