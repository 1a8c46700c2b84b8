"""What needs a reviewer's attention, the gravest first. docs/methods.md lists the thresholds."""

from collections.abc import Iterator

from modelbuild.audit.run import Finding, Run
from modelbuild.phrases import count, fixed, listing, number, p_equals, percent, rows_named
from modelbuild.review.assumptions import ALPHA, verdicts
from modelbuild.review.checks import per_column

MANY_LOST = 0.1
HIGH_VIF = 10
_OPTIMISM = 0.1
_OUTLIER_SHARE = 0.01
_SHAKY = 0.5


def findings(run: Run) -> list[Finding]:
    found = [*_sample(run), *_fit(run), *_trust(run), *_hidden(run)]
    found += [
        Finding(verdict.topic, "warning", verdict.headline, verdict.advice)
        for verdict in verdicts(run.final)
        if verdict.status == "breach"
    ]
    found += [*_rows(run), *_collinearity(run)]
    return sorted(found, key=lambda finding: finding.severity != "warning")


def _sample(run: Run) -> Iterator[Finding]:
    rows = run.rows
    if rows.lost / rows.read >= MANY_LOST and rows.incomplete:
        costly = sorted((c for c in run.data.columns if c.missing), key=lambda c: -c.missing)
        names = listing((f"{c.name} ({c.missing:,})" for c in costly), most=3)
        own = f" The final model's own columns allow {run.own_rows.rows:,}." if run.own_rows else ""
        yield Finding(
            "sample",
            "warning",
            f"Only {rows.read - rows.lost:,} of {rows.read:,} rows are usable "
            f"({percent(rows.lost / rows.read)} lost)",
            f"Values are missing in {names}.{own} The rows left may not be typical; consider "
            "excluding the costliest candidates.",
        )
    elif rows.lost / rows.read >= MANY_LOST:
        headline = f"Decisions and zero weights leave out {rows.lost:,} of {rows.read:,} rows"
        yield Finding("sample", "note", headline, "The model describes only the rest.")
    if remarks := [f"{c.name}, {remark}" for c in run.data.columns for remark in c.remarks]:
        more = f"The table of columns has {count(len(remarks) - 1, 'more remark')}."
        yield Finding("sample", "note", f"In {remarks[0]}", more if remarks[1:] else "")


def _fit(run: Run) -> Iterator[Finding]:
    final = run.final
    if not final.df_resid:
        advice = "Nothing can be tested. Use fewer terms or more rows."
        yield Finding("model", "warning", "The model has a coefficient for every row", advice)
    elif final.exact:
        advice = "Check that no term is computed from the response. There is no error to test."
        yield Finding("model", "warning", "The fit is exact", advice)
    if aliased := [c.name for c in final.coefficients if c.estimate is None]:
        yield Finding(
            "model",
            "note",
            f"{count(len(aliased), 'coefficient')} cannot be estimated",
            f"Empty or a combination of other columns: {listing(aliased, 3)}.",
        )


def _trust(run: Run) -> Iterator[Finding]:
    validation, adj_r2 = run.validation, run.final.adj_r2 or 0
    cv, noise, stability = validation.cv, validation.noise, validation.stability
    if noise and noise.p is not None and noise.p > 0.05 and run.final.terms:
        yield Finding(
            "trust",
            "warning",
            f"The search does no better than it does on a shuffled response ({p_equals(noise.p)})",
            "Treat the terms found as chance.",
        )
    if cv and cv.r2 is not None and run.final.terms and (cv.r2 <= 0 or adj_r2 - cv.r2 > _OPTIMISM):
        yield Finding(
            "trust",
            "warning",
            f"Cross-validated R² is {fixed(cv.r2, 3)}, but adjusted R² is {fixed(adj_r2, 3)}",
            "On new rows expect the lower figure. Try fewer candidates or criterion bic, and look "
            "for rows with extreme values.",
        )
    if cv and cv.reason:
        yield Finding("trust", "note", "There is no cross-validation", f"It failed: {cv.reason}.")
    if stability and stability.search == run.final.source:
        final = set(run.final.terms)
        if shaky := [t.term for t in stability.terms if t.term in final and t.share < _SHAKY]:
            headline = f"Fewer than half of the half-samples choose {listing(shaky, 4)}"
            yield Finding("trust", "note", headline, "Other data could well give another model.")


def _hidden(run: Run) -> Iterator[Finding]:
    seen = set(run.final.terms)
    for search in run.searches:
        effects = [e for e in search.hidden if (e.p_corrected or 0) < 0.05 and e.term not in seen]
        if effects:
            first = effects[0]
            others = f" So may {listing((e.term for e in effects[1:]), 3)}." if effects[1:] else ""
            seen.update(effect.term for effect in effects)
            yield Finding(
                "searches",
                "warning",
                f"Hierarchy hid {first.term} from the search '{search.name}'",
                f"Together with {listing(first.parents)} it matters (F = {fixed(first.f)}, "
                f"corrected {p_equals(first.p_corrected)}).{others} Add a decision "
                f"'keep: {first.term}', or give the search 'start: full'.",
            )


def _rows(run: Run) -> Iterator[Finding]:
    found, remedy = run.final.diagnostics, "Check the data; if it is wrong, record a decision"
    outlying = found.outlier_p is not None and found.outlier_p < ALPHA
    row = found.outlier_row if outlying and (found.outlier_share or 0) >= _OUTLIER_SHARE else None
    if row:
        yield Finding(
            "outlier",
            "warning",
            f"Row {row} is an outlier, with {percent(found.outlier_share)} of the squared error",
            f"{remedy} 'drop_rows: row() == {row}'.",
        )
    if steering := [u.row for u in run.final.unusual if (u.cooks_d or 0) >= 1 and u.row != row]:
        yield Finding(
            "outlier",
            "warning",
            f"The coefficients lean on {rows_named(steering)} (Cook's distance of 1 or more)",
            f"Compare the fit without them. {remedy} 'drop_rows: row() in {steering}'.",
        )


def _collinearity(run: Run) -> Iterator[Finding]:
    inflated = {v.term: per_column(v.between, v.df) for v in run.final.vif if v.between}
    if high := sorted((t for t in inflated if inflated[t] > HIGH_VIF), key=lambda t: -inflated[t]):
        yield Finding(
            "collinearity",
            "warning",
            f"Strong collinearity in {listing(high, 3)} (VIF up to {number(inflated[high[0]], 3)})",
            "Their separate coefficients are imprecise, though predictions are not harmed. "
            "Exclude one, or list them under one_of.",
        )
