"""The audit's account of its inputs: which rows, which columns, which libraries."""

import platform
from importlib import import_module

from modelbuild.assess.fitted import Fitted
from modelbuild.audit import run as records
from modelbuild.audit.final import Refit
from modelbuild.data.sample import Gaps, choose_rows
from modelbuild.design.learning import learn
from modelbuild.errors import ModelbuildError
from modelbuild.study.plan import Plan, columns_behind
from modelbuild.study.workspace import Rows, row_rules

_LIBRARIES = ("modelbuild", "numpy", "scipy", "pandas", "patsy", "pyarrow")


def versions() -> dict[str, str]:
    found = {name: import_module(name).__version__ for name in _LIBRARIES}
    return found | {"python": platform.python_version()}


def count_rows(plan: Plan, rows: Rows) -> records.Rows:
    decisions = len(plan.of_kind("drop_rows"))
    return records.Rows(
        read=plan.table.rows,
        used=rows.training.size,
        incomplete=rows.account.incomplete,
        dropped=sum(rows.account.by_rule[:decisions]),
        zero_weight=sum(rows.account.by_rule[decisions:]),
        held_out=rows.holdout.size if rows.holdout else 0,
    )


def describe_data(plan: Plan, rows: Rows, files: list[records.File]) -> records.Data:
    used = {*plan.columns, *(name for rule in row_rules(plan) for name in rule.columns)}
    columns = [
        records.Column(
            name,
            column.kind,
            len(column.levels.names) if column.levels else None,
            *rows.account.by_column.get(name, Gaps(0, 0)),
            column.remarks,
        )
        for name, column in plan.table.columns.items()
        if name in used
    ]
    return records.Data(files, plan.table.how, columns, plan.passed_over)


def list_candidates(plan: Plan) -> list[records.Candidate]:
    reasons = {term: ruling.decision.reason for term, ruling in plan.excluded.items()}
    return [records.Candidate(t.label, t.columns, reasons.get(t)) for t in plan.known_terms]


def refit_on_own_rows(plan: Plan, rows: Rows, final: Fitted) -> Refit | None:
    """The final model on the rows that only other candidates' gaps kept from it."""
    if not rows.account.incomplete:
        return None
    factors = plan.factors(final.model.terms, [final.model.response])
    names = columns_behind([*factors, *filter(None, [plan.errors.cluster])])
    complete, _ = choose_rows(plan.table, names, row_rules(plan))
    sample = rows.less_holdout(complete)
    if sample.size == rows.training.size:
        return None
    try:
        refit = Fitted.of(final.model, plan.weights, sample, learn(factors, sample), plan.errors)
        return Refit(sample.size, refit.fit(), refit.coefficients())
    except ModelbuildError:  # such as a log of zero in a row that the run itself never used
        return None
