"""What people leave in a sheet besides data: empty rows, and a row of totals at the end."""

import re
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from modelbuild.data.cells import Cells, folded
from modelbuild.errors import ModelbuildError

_TOTAL = re.compile(r"(grand )?(totals?|totalt|totaal|sum|summe|summa|gesamt|i ?alt|yhteensä):?")


def data_rows(
    batches: Iterable[list[Cells]], positions: Sequence[int], totals: str | None
) -> Iterator[list[Cells]]:
    last = None
    for batch in map(_without_empty_rows, batches):
        if len(batch[0]):
            if last:
                yield [last[position] for position in positions]
            last = batch
    if last:
        rows = len(last[0]) - _ends_in_totals(last, totals)
        yield [last[position][:rows] for position in positions]


def _without_empty_rows(batch: list[Cells]) -> list[Cells]:
    empty = np.ones(len(batch[0]), bool)
    for cells in batch:
        if isinstance(cells, np.ndarray):
            empty &= np.isnan(cells)
        else:
            empty &= pc.binary_length(pc.ascii_trim_whitespace(cells)).to_numpy() == 0
        if not empty.any():
            return batch
    keep = pa.array(~empty)
    return [
        cells[~empty] if isinstance(cells, np.ndarray) else cells.filter(keep) for cells in batch
    ]


def _ends_in_totals(batch: list[Cells], totals: str | None) -> bool:
    if totals:
        return totals == "drop"
    for cells in batch[:3]:
        label = "" if isinstance(cells, np.ndarray) else cells[-1].as_py()
        if _TOTAL.fullmatch(folded(label)) and pc.sum(pc.equal(cells, label)).as_py() == 1:
            raise ModelbuildError(
                f"the last row is labelled '{label}', so it may hold totals and not data",
                "Under data, set 'totals: drop' to leave it out, or 'totals: keep'.",
            )
    return False
