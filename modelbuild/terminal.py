"""What the commands print. Users' text is never read as markup or as control codes."""

import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from rich.console import Console
from rich.table import Table
from rich.text import Text

from modelbuild import progress
from modelbuild.audit.run import Diff, Run
from modelbuild.phrases import count, fixed, listing, number, one_line, p_value, printable
from modelbuild.review import diff

_MOST_COEFFICIENTS = 20
_QUIET_SECONDS = 1.0  # work that ends sooner shows no progress
_LOG_SECONDS = 10.0  # between lines, where there is no terminal to redraw


def _console(stderr: bool = False) -> Console:
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def say(text: str = "", style: str = "", stderr: bool = False) -> None:
    _console(stderr).print(Text(printable(text), style), soft_wrap=True)


def complain(error: object) -> None:
    say(f"error: {error}", "red", stderr=True)


def say_each(lines: Iterable[str]) -> None:
    for line in lines:
        say(f"  {one_line(line)}")


def show_diff(found: Diff) -> None:
    say(f"{diff.headline(found)}.", "bold red" if found.model.changed else "green")
    say_each([*diff.describe(found), *found.spec[:20]])


def show_run(run: Run, folder: Path) -> None:
    final, cv = run.final, run.validation.cv
    say(one_line(run.title), "bold")
    long = len(final.terms) > _MOST_COEFFICIENTS
    say(one_line(f"{final.response} ~ {listing(final.terms, 12)}" if long else final.formula))
    figures = [f"{run.rows.used:,} of {count(run.rows.read, 'row')}"]
    figures += [f"adjusted R² {fixed(final.adj_r2, 3)}"]
    figures += [f"cross-validated R² {fixed(cv.r2, 3)}"] if cv else []
    say(f"{', '.join(figures)}\n")
    if len(final.coefficients) <= _MOST_COEFFICIENTS:
        table = Table(box=None, pad_edge=False)
        table.add_column("", overflow="fold")
        for heading in ("estimate", "std. error", "p"):
            table.add_column(heading, justify="right")
        for c in final.coefficients:
            table.add_row(Text(one_line(c.name)), number(c.estimate), number(c.se), p_value(c.p))
        _console().print(table)
        say("P-values are not adjusted for the search.\n" if final.searched else "", "dim")
    else:
        say(f"The report has the {len(final.coefficients):,} coefficients.\n", "dim")
    for finding in run.findings:
        style = "yellow" if finding.severity == "warning" else ""
        say(one_line(f"{finding.severity}: {finding.headline}."), style)
    for check in run.checks:
        outcome, style = ("passed", "green") if check.passed else ("FAILED", "bold red")
        say(one_line(f"check {check.label} {outcome}: {check.detail}."), style)
    if run.baseline:
        show_diff(run.baseline)
    say(f"Report: {folder / 'report.html'}")


@contextmanager
def showing_progress() -> Iterator[None]:
    """One line on standard error: redrawn on a terminal, and now and then in a log."""
    live = sys.stderr.isatty()
    due = time.monotonic() + (_QUIET_SECONDS if live else _LOG_SECONDS)
    drawn = False

    def listen(label: str, done: int, total: int | None) -> None:
        nonlocal due, drawn
        if time.monotonic() >= due:
            due, drawn = time.monotonic() + (0.1 if live else _LOG_SECONDS), live
            line = f"{one_line(label)[:50]}: {done:,}" + (f" of {total:,}" if total else "")
            print(
                f"\r{line:78}" if live else line,
                end="" if live else "\n",
                file=sys.stderr,
                flush=True,
            )

    token = progress.listener.set(listen)
    try:
        yield
    finally:
        progress.listener.reset(token)
        if drawn:
            print(f"\r{'':78}\r", end="", file=sys.stderr, flush=True)
