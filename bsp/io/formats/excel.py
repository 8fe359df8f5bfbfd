"""Spreadsheets: .xlsx, .xlsm, .xlsb, .xls and .ods.

A sheet is handed on as CSV, so that titles, headers and matrices go by the same rules as there.
"""

import csv
import functools
import io
import zipfile
from pathlib import Path
from typing import Any

from bsp.errors import InputError
from bsp.extras import optional
from bsp.io.formats import typed
from bsp.io.options import ReadOptions
from bsp.tables.columns import find
from bsp.words import option

MOST_UNPACKED_BYTES = 1 << 31
EXACT = 2**53  # in a float
USUAL_SHEETS = ({"edges", "links"}, {"vertices", "nodes"})


def as_csv(path: Path, options: ReadOptions) -> bytes:
    """Not collective."""
    status = path.stat()
    return _converted(
        path.absolute(), options.sheet, options.is_of_vertices, (status.st_mtime_ns, status.st_size)
    )


@functools.lru_cache(maxsize=2)  # the edges and the vertices, each opened several times
def _converted(
    path: Path, wanted: str | int | None, is_of_vertices: bool, stamp: tuple[int, int]
) -> bytes:
    calamine, text = optional("python_calamine", "excel"), io.StringIO()
    with typed.guarded(path, "a spreadsheet"), path.open("rb") as file:
        if zipfile.is_zipfile(file):
            with zipfile.ZipFile(file) as archive:
                if sum(member.file_size for member in archive.infolist()) > MOST_UNPACKED_BYTES:
                    raise InputError(
                        f"{path} unpacks to over {MOST_UNPACKED_BYTES >> 30} GiB: save it as CSV"
                    )
        file.seek(0)
        book = calamine.CalamineWorkbook.from_filelike(file)
        sheet = _sheet(path, book, wanted, is_of_vertices, calamine)
        if sheet.start:
            text.write("\n" * sheet.start[0])  # so that a line's number is its row's
            # In quotes, a text is neither a comment nor trimmed.
            writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
            writer.writerows(map(_cells, sheet.to_python()))
    return text.getvalue().encode()


def _sheet(
    path: Path, book: Any, wanted: str | int | None, is_of_vertices: bool, calamine: Any
) -> Any:
    known = [x for x in book.sheets_metadata if x.typ == calamine.SheetTypeEnum.WorkSheet]
    names = [x.name for x in known]
    load = functools.partial(book.get_sheet_by_name, load_merged_cells=False)
    if wanted is not None:
        if str(wanted) not in names and str(wanted).count(",") == 1:
            wanted = str(wanted).split(",")[is_of_vertices]
        try:
            return load(find(wanted, names, "sheet"))
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
    if len(usual := [x for x in names if x.casefold() in USUAL_SHEETS[is_of_vertices]]) == 1:
        return load(usual[0])
    shown = [x.name for x in known if x.visible == calamine.SheetVisibleEnum.Visible]
    filled = [sheet for name in shown if (sheet := load(name)).start]
    if len(filled) > 1:
        choices = " or ".join(option("sheet", sheet.name) for sheet in filled)
        raise InputError(f"{path} has {len(filled)} sheets that hold something. Say {choices}")
    return filled[0] if filled else load(names[0])


def _cells(row: list[Any]) -> list[Any]:
    """A spreadsheet keeps every number as a float, and a row without values as empty texts."""
    if row.count("") == len(row):
        return []
    row = [str(x).lower() if type(x) is bool else x for x in row]
    return [int(x) if type(x) is float and x.is_integer() and abs(x) <= EXACT else x for x in row]
