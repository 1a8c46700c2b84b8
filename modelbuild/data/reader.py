"""The one reader behind every command: open, judge the types, and survey all rows."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial

from modelbuild import limits
from modelbuild.data.cells import HEADER_SEARCH_ROWS, Cells, Opened, as_text
from modelbuild.data.kinds import HEAD_ROWS, Reading, judge, kind_of_text
from modelbuild.data.levels import settle_levels
from modelbuild.data.numbers import BadCells
from modelbuild.data.part import Part, Survey
from modelbuild.data.sources import Source
from modelbuild.data.spool import Spool
from modelbuild.data.table import Column, Runner, Table
from modelbuild.errors import ModelbuildError, Place
from modelbuild.phrases import count
from modelbuild.spec.schema import Data

_FEW_ROWS = 10  # below this, a level for each row can be chance
_LOOK_MISSING = (
    "NA",
    "N/A",
    "#N/A",
    "n/a",
    "NaN",
    "nan",
    "NULL",
    ".",
    "..",
    "?",
    "-",
    "–",
    "#I/T",
    "#NV",
)
_DECIMAL_HINT = "Under data, say which mark is the decimal one: decimal: '.' or decimal: ','."


def read_table(
    sources: Sequence[Source],
    options: Data,
    wanted: Collection[str],
    everything: bool,
    cluster: Runner | None = None,
    continental: bool = False,
) -> Table:
    """Read the `wanted` names that are columns, and with `everything` all that `.` stands for."""
    first = sources[0]
    opened = first.open(options, wanted)
    names = [n for n in dict.fromkeys(opened.header) if n and (everything or n in wanted)]
    if len(names) > 2 * limits.POOL_COLUMNS:
        raise ModelbuildError(
            f"{len(names):,} columns are past the limit of {2 * limits.POOL_COLUMNS:,}",
            "Name the candidates instead of using '.'.",
            Place(first.name),
        )
    if not names:
        return Table(opened.header, {}, [], [], opened.how)
    with first.reading():
        head, unnamed = _head(opened, names, everything)
        readings = judge(head, options, continental or opened.continental)
    read = {n: reading for n, reading in readings.items() if n in wanted or not reading.passed_over}
    if not read:
        unread = {n: Column(r.kind, passed_over=r.passed_over) for n, r in readings.items()}
        return Table(opened.header, unread, [], [], opened.how)
    parts = [Part(source, options, {*wanted, *names}, read) for source in sources]
    if cluster:
        surveys = list(cluster([partial(part.survey, None) for part in parts]))
    else:
        parts[0].opened = opened
        store = Spool.for_sources(sources)
        surveys = [part.survey(store) for part in parts]
    whole = Survey()
    for survey in surveys:
        whole.extend(survey)
    if retyped := _retyped(whole, read, options):
        options = options.model_copy(update={"types": options.types | retyped})
        return read_table(sources, options, wanted, everything, cluster, continental)

    columns = {
        name: _column(name, reading, whole, options)
        if name in read
        else Column(reading.kind, passed_over=reading.passed_over)
        for name, reading in readings.items()
    }
    columns |= dict.fromkeys(
        unnamed, Column("identifier", passed_over="it has no name in the header row")
    )
    for source, survey in reversed(list(zip(sources, surveys, strict=True))):
        for name, bad in survey.bad.items():
            fault = _bad_cell(name, bad, whole.bad[name].total, source)
            columns[name] = replace(columns[name], fault=fault, passed_over="")
    for name, times in Counter(opened.header).items():
        if times > 1 and name in columns:
            message = f"the header has {times} columns called '{name}'"
            fault = ModelbuildError(message, "Give each its own name.", Place(first.name))
            columns[name] = replace(columns[name], fault=fault)
    comma = any(reading.notation.mark == "," for reading in read.values())
    how = opened.how | ({"decimal mark": "comma"} if comma else {})
    return Table(opened.header, columns, parts, [survey.rows for survey in surveys], how, cluster)


def _head(opened: Opened, names: list[str], everything: bool) -> tuple[dict[str, Cells], list[str]]:
    """The first rows of the named columns; and any column with data but no name, bar an index."""
    positions = {name: position for position, name in enumerate(opened.header)}
    nameless = [i for i, name in enumerate(opened.header) if everything and i and not name]
    batch = next(opened.batches([*(positions[name] for name in names), *nameless]), None)
    if batch is None or not len(batch[0]):
        raise ModelbuildError("there is a header but no rows of data", "Export the data again.")
    unnamed = [
        f"column {position + 1}"
        for position, cells in zip(nameless, batch[len(names) :], strict=True)
        if any(as_text(cell).strip() for cell in cells[:HEADER_SEARCH_ROWS].tolist())
    ]
    return {name: cells[:HEAD_ROWS] for name, cells in zip(names, batch, strict=False)}, unnamed


def _retyped(whole: Survey, readings: dict[str, Reading], options: Data) -> dict[str, str]:
    """Columns that the first rows misjudged: empty until text came, or text until numbers did."""
    types = {
        name: "category"
        for name, bad in whole.bad.items()
        if whole.gaps[name] == whole.rows
        and bad.fault == "is not a number"
        and not bad.text.lstrip("-")[:1].isdigit()
    }
    for name, tally in whole.tallies.items():
        reading = readings[name]
        unseen = whole.rows > HEAD_ROWS and reading.kind == "category" and not reading.own_order
        if unseen and kind_of_text(tally, reading.missing) == "number":
            types[name] = "number"
    return {name: kind for name, kind in types.items() if name not in options.types}


def _column(name: str, reading: Reading, whole: Survey, options: Data) -> Column:
    column = Column(reading.kind, whole.gaps[name], passed_over=reading.passed_over)
    if reading.kind != "number":
        tally = whole.tallies[name]
        try:
            levels = settle_levels(name, tally, reading.missing, reading.own_order, options.case)
        except ModelbuildError as error:
            return replace(column, fault=error)
        remarks = [
            f"'{word}' is a level; if it means missing, list it under data: missing"
            for word in _LOOK_MISSING
            if word in levels.codes
        ]
        present = sum(tally[spelling] for spelling in levels.codes)
        column = replace(
            column, gaps=whole.rows - present, levels=levels, remarks=levels.merged + remarks
        )
        if len(levels.names) == present > _FEW_ROWS and name not in options.types:
            column = replace(column, passed_over=column.passed_over or "it names rows")
    return replace(column, passed_over="it is empty") if column.gaps == whole.rows else column


def _bad_cell(name: str, bad: BadCells, total: int, source: Source) -> ModelbuildError:
    others = f" ({count(total - 1, 'more cell')} cannot be read either)" if total > 1 else ""
    hint = (
        f"Correct the cell. Or, under data, list it as 'missing: [\"{bad.text[:40]}\"]', or "
        f"declare 'types: {{{name}: category}}'."
    )
    return ModelbuildError(
        f"'{bad.text[:80]}' {bad.fault}{others}",
        _DECIMAL_HINT if bad.fault == "can be read two ways" else hint,
        Place(f"{source.name}, row {bad.row + 1}, column '{name}'"),
    )
