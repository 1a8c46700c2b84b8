"""What people leave in a sheet besides data: empty rows, and rows of totals."""

import re
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from modelbuild.data.cells import Cells
from modelbuild.data.numbers import Notation, parse, to_numbers
from modelbuild.errors import ModelbuildError
from modelbuild.linalg.arrays import Mask

_TOTAL = (
    r"^\s*(grand |sub-?|del|hoved|eind|zwischen|ins)?"
    r"(total(s|t|e|sum|summa)?|totaal|sum(me|ma)?|gesamt(ergebnis|summe)?|i ?alt|yhteensä)"
    r"( (totalt?|général|\d{4}))?:?\s*$"
)
_LABEL_COLUMNS = 3
_SUMMED_COLUMNS = 30
_EDGE = 4  # rows: notes may follow the totals
_FEWEST_PARTS = 5  # with fewer, a value may be the sum of the others by chance


def data_rows(
    batches: Iterable[list[Cells]], positions: Sequence[int], totals: str | None
) -> Iterator[list[Cells]]:
    last, whole = None, True
    for batch in map(_without_empty_rows, batches):
        if len(batch[0]):
            if last:
                yield [last[position] for position in positions]
                whole = False
            last = batch
    if last:
        if totals != "keep":
            last = _without(last, _totals(last, whole, dropping=totals == "drop"))
        yield [last[position] for position in positions]


def _without(batch: list[Cells], rows: Mask) -> list[Cells]:
    if not rows.any():
        return batch
    keep = pa.array(~rows)
    return [
        cells[~rows] if isinstance(cells, np.ndarray) else cells.filter(keep) for cells in batch
    ]


def _without_empty_rows(batch: list[Cells]) -> list[Cells]:
    empty = np.ones(len(batch[0]), bool)
    for cells in batch:
        if isinstance(cells, np.ndarray):
            empty &= np.isnan(cells)
        else:
            empty &= pc.binary_length(pc.ascii_trim_whitespace(cells)).to_numpy() == 0
        if not empty.any():
            break
    return _without(batch, empty)


def _totals(batch: list[Cells], whole: bool, dropping: bool) -> Mask:
    """Rows labelled as totals; failing that, a first or last row that sums the `whole` table."""
    rows, sign = np.zeros(len(batch[0]), bool), ""
    for cells in batch[:_LABEL_COLUMNS]:
        if not isinstance(cells, np.ndarray):
            found = pc.match_substring_regex(cells, _TOTAL, ignore_case=True)
            labelled = found.to_numpy(zero_copy_only=False)
            # As the name of a common level, or in the middle only, the word is data.
            rare = labelled.sum() <= max(len(rows) // 5, 1)
            if rare and (labelled[-_EDGE:].any() or (whole and labelled[0])):
                rows, sign = labelled, f"a row is labelled '{cells.filter(found)[0].as_py()}'"
    if whole and not sign and (row := _summing_row(batch)) is not None:
        rows[row], sign = True, f"the values in row {row + 1} are the sums of all other rows"
    if sign and not dropping:
        raise ModelbuildError(
            f"{sign}, so it may hold totals and not data",
            "Under data, set 'totals: drop' to leave such rows out, or 'totals: keep'.",
        )
    return rows


def _summing_row(batch: list[Cells]) -> int | None:
    votes, columns = [], 0
    for cells in batch[:_SUMMED_COLUMNS]:
        values = cells if isinstance(cells, np.ndarray) else _as_numbers(cells)
        known = np.flatnonzero(np.nan_to_num(values))
        if len(known) > _FEWEST_PARTS:
            columns += 1
            half = values[known].sum() / 2
            votes += [row for row in known[[0, -1]] if np.isclose(values[row], half, 1e-4, 0)]
    return next((int(row) for row in votes if votes.count(row) >= min(2, columns)), None)


def _as_numbers(cells: Cells) -> Cells:
    ends = cells[:2].to_pylist() + cells[-_EDGE:].to_pylist()
    numbers = [text for text in ends if parse(text).values]
    if len(numbers) < 3:
        return np.zeros(0)
    mark = "," if any(re.search(r",(\d{1,2}|\d{4,})\b", text) for text in numbers) else "."
    return to_numbers(cells, Notation(mark, plain=mark == "."), frozenset())[0]
