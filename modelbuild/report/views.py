"""The audit rearranged for the report's tables."""

from collections.abc import Iterator
from heapq import nsmallest
from typing import NamedTuple

from modelbuild.audit.base import CrossValidation, Fit, Number
from modelbuild.audit.final import Final
from modelbuild.audit.run import Run
from modelbuild.audit.trail import Search, Step, Trial, changes
from modelbuild.labels import plain
from modelbuild.review.checks import per_column
from modelbuild.review.findings import HIGH_VIF, RAISED_VIF

_STATIC_ROWS = 4_000  # of trials and skipped moves; a longer trail is completed by the script
_PRINTED_ROWS = 400


class Contender(NamedTuple):
    name: str
    kind: str
    fit: Fit
    cv: CrossValidation | None
    place: int | None
    common_aic: Number


class Agreement(NamedTuple):
    shared: list[str]
    disputed: dict[str, list[bool]]  # term: whether each contender has it


class Lane(NamedTuple):
    """A term's row in the grid: the runs of steps after which it was in the model."""

    term: str
    runs: list[tuple[int, int]]
    stays: bool


class Budget(NamedTuple):
    trials: int
    rows_a_step: int | None  # None: all of them
    printed: bool


def contenders(run: Run) -> list[Contender]:
    shifts = {f.response: f.common_aic - f.aic for f in run.formulas if f.common_aic and f.aic}
    searches = [
        Contender(s.name, "search", s.fit, s.cv, None, _shifted(s.fit, shifts))
        for s in run.searches
    ]
    groups = list(dict.fromkeys((f.response, f.intercept) for f in run.formulas))
    ranked = sorted(run.formulas, key=lambda f: (groups.index((f.response, f.intercept)), f.place))
    return searches + [Contender(f.name, "formula", f, f.cv, f.place, f.common_aic) for f in ranked]


def _shifted(fit: Fit, shifts: dict[str, float]) -> Number:
    return fit.aic + shifts[fit.response] if fit.aic and fit.response in shifts else None


def agreement(rivals: list[Contender]) -> Agreement:
    keys = {term: plain(term) for rival in rivals for term in rival.fit.terms}
    sets = [{keys[term] for term in rival.fit.terms} for rival in rivals]
    labels = {key: term for term, key in keys.items()}
    marks = {term: [key in own for own in sets] for key, term in labels.items()}
    disputed = sorted((t for t in marks if not all(marks[t])), key=lambda t: -sum(marks[t]))
    return Agreement([t for t in marks if all(marks[t])], {t: marks[t] for t in disputed})


def lanes(search: Search) -> list[Lane]:
    """Column 0 is the start, and column i the model after step i; for subsets, each size."""
    runs: dict[str, list[tuple[int, int]]] = {}
    if search.subsets:
        for column, subset in enumerate(search.subsets):
            for term in subset.terms:
                own = runs.setdefault(term, [])
                own.append((own.pop()[0] if own and own[-1][1] == column else column, column + 1))
    else:
        end = len(search.steps)
        runs = {term: [(0, end)] for term in search.start.terms}
        for column, step in enumerate(search.steps[:-1], 1):
            enters, leaves = changes(step.trials[step.best or 0])
            for term in enters:
                runs.setdefault(term, []).append((column, end))
            for term in leaves:
                runs[term][-1] = (runs[term][-1][0], column)
    final = set(search.terms)
    found = [Lane(term, own, term in final) for term, own in runs.items()]
    return sorted(found, key=lambda lane: (lane.runs[0][0], -lane.runs[-1][1]))


def budget(run: Run) -> Budget:
    steps = [step for search in run.searches for step in search.steps]
    trials = sum(len(step.trials) for step in steps)
    rows = trials + sum(len(step.skipped) for step in steps)
    share = None if rows <= _STATIC_ROWS else max(_STATIC_ROWS // (4 * len(steps)), 2)
    return Budget(trials, share, rows <= _PRINTED_ROWS)


def ranked_trials(search: Search, step: Step, most: int | None) -> list[tuple[Trial, bool]]:
    """The best first, each with whether it is the move that was made."""

    def order(position: int) -> tuple[bool, str, float]:
        trial = step.trials[position]
        if search.criterion == "f" and trial.action != "swap":
            return (
                position != step.best,
                trial.action,
                (trial.p or 0) * (1 if trial.action == "add" else -1),
            )
        return (
            position != step.best,
            "",
            (trial.score or 0) * (-1 if search.criterion == "adj_r2" else 1),
        )

    shown = nsmallest(most or len(step.trials), range(len(step.trials)), key=order)
    return [(step.trials[i], i == step.best and step.action != "stop") for i in shown]


def inflation_remarks(final: Final) -> Iterator[str]:
    for item in final.vif:
        if item.vif is None:
            yield "aliased"
        elif per_column(item.between, item.df) > RAISED_VIF:
            yield "collinear with other variables"
        elif per_column(item.vif, item.df) > HIGH_VIF:
            yield "harmless: from its own powers and interactions"
        else:
            yield ""
