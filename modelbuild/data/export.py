"""A file's own rows with new columns beside them, as CSV that a spreadsheet will not execute."""

from collections.abc import Collection, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from modelbuild.data.cells import Cells
from modelbuild.data.numbers import Notation, cast, to_numbers
from modelbuild.data.sources import Source
from modelbuild.spec.schema import Data
from modelbuild.threads import ordered_map

_FORMULA_START = r"^\s*[-+=@]|^[\t\r]"
_NUMBER = r"^\s*[-+][\d.,' ]*([eE][-+]?\d+)?%?\s*$"


def input_names(header: Sequence[Any], taken: Collection[str]) -> list[Any]:
    """An input column called `fit`, say, becomes `input_fit`."""
    return [f"input_{name}" if name in taken else name for name in header]


def _as_text(cells: Cells) -> Any:
    if isinstance(cells, np.ndarray):
        return pa.array(cells, from_pandas=True)
    if pa.types.is_dictionary(cells.type):
        cells = cells.dictionary_decode()
    if not (pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type)):
        return cells
    if cast(cells) is not None:  # far quicker than a pattern, and numbers are harmless
        return cells
    risky = pc.and_not(
        pc.match_substring_regex(cells, _FORMULA_START), pc.match_substring_regex(cells, _NUMBER)
    )
    return pc.if_else(risky, pc.utf8_replace_slice(cells, 0, 0, "'"), cells)


def _with_points(cells: Cells) -> Cells:
    """One file must have one decimal mark, and the new columns have points."""
    if isinstance(cells, np.ndarray) or not pc.any(pc.match_substring(cells, ",")).as_py():
        return cells
    values, bad = to_numbers(cells, Notation(",", plain=False), frozenset())
    return cells if bad else values


def _lines(columns: list[Cells]) -> bytes:
    batch = pa.record_batch(list(map(_as_text, columns)), names=[""] * len(columns))
    sink = pa.BufferOutputStream()
    try:
        csv.write_csv(batch, sink, csv.WriteOptions(include_header=False, quoting_style="none"))
    except pa.ArrowInvalid:  # a cell needs quotes, and Arrow then quotes all text
        sink = pa.BufferOutputStream()
        csv.write_csv(batch, sink, csv.WriteOptions(include_header=False))
    return bytes(sink.getvalue())


def with_columns(
    source: Source, options: Data, wanted: Collection[str], added: Any, decimal_comma: bool
) -> Iterator[bytes]:
    opened = source.open(options, wanted)
    names = [*input_names(opened.header, added.column_names), *added.column_names]

    def batches() -> Iterator[list[Cells]]:
        yield [pa.array([name]) for name in names]
        done = 0
        for batch in opened.batches(range(len(opened.header))):
            batch = list(map(_with_points, batch)) if decimal_comma else batch
            new = added.slice(done, len(batch[0]))
            yield [*batch, *(column.combine_chunks() for column in new.columns)]
            done += len(batch[0])

    with source.reading():
        yield from ordered_map(_lines, batches())
