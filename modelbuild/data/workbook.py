"""Excel and OpenDocument workbooks."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

from python_calamine import CalamineSheet, CalamineWorkbook

from modelbuild.data.cells import HEADER_SEARCH_ROWS, Opened, as_text, find_header, from_objects
from modelbuild.data.sheets import data_rows
from modelbuild.errors import ModelbuildError, suggest
from modelbuild.phrases import listing
from modelbuild.spec.schema import Data


def open_workbook(path: Path, options: Data, wanted: Collection[str]) -> Opened:
    with path.open("rb") as file:
        book = CalamineWorkbook.from_filelike(file)
    found = {}
    for name in _sheets_to_try(book.sheet_names, options.sheet):
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
        head = _rows(sheet, HEADER_SEARCH_ROWS)
        if head:
            index, names = find_header([list(map(as_text, row)) for row in head], wanted)
            found[name] = (names, sum(cell != "" for cell in head[index]) > 1), index, sheet
    if not found:
        raise ModelbuildError("the sheet is empty", "Check the file, and 'sheet' under data.")
    best = max(merit for merit, _, _ in found.values())
    name, *rivals = [name for name in found if found[name][0] == best]
    if rivals and best[0]:
        raise ModelbuildError(
            f"the sheets {listing([name, *rivals])} all have the spec's columns",
            f"Say which to use: data: {{path: {path.name}, sheet: {name}}}",
        )
    _, index, sheet = found[name]
    header, *rows = _rows(sheet)[index:]
    columns = [from_objects(cells) for cells in zip(*rows, strict=True)]
    first_row = sheet.start[0] if sheet.start else 0
    return Opened(
        list(map(as_text, header)),
        lambda positions: data_rows([columns] if columns else [], positions, options.totals),
        {"format": "workbook", "sheet": name, "header": f"row {first_row + index + 1}"},
        continental=True,  # a number held as text was typed by a person, in any notation
    )


def _rows(sheet: CalamineSheet, most: int | None = None) -> list[list[Any]]:
    """A cell that is merged down a column gives its value to each of those rows."""
    rows = sheet.to_python(nrows=most)
    top, left = sheet.start or (0, 0)
    for (first, column), (last, end) in sheet.merged_cell_ranges or ():
        if column == end and first >= top and rows and 0 <= column - left < len(rows[0]):
            for row in rows[first - top + 1 : last - top + 1]:
                row[column - left] = rows[first - top][column - left]
    return rows


def _sheets_to_try(names: list[str], chosen: str | None) -> list[str]:
    if chosen is None:
        return names
    by_position = {str(position): name for position, name in enumerate(names, 1)}
    choices = by_position | {name.casefold(): name for name in names}
    if chosen.casefold() not in choices:
        raise ModelbuildError(f"there is no sheet '{chosen}'", suggest(chosen, names, "sheets"))
    return [choices[chosen.casefold()]]
