"""Everything that the audit says about the final model, put together."""

from dataclasses import dataclass

import numpy as np
from msgspec.structs import asdict

from modelbuild.assess import collinearity, diagnostics, inference, predictor
from modelbuild.assess.effects import effects
from modelbuild.assess.fitted import Fitted
from modelbuild.assess.readings import readings
from modelbuild.assess.residuals import Rows, survey
from modelbuild.audit.final import Final, Hypothesis, Points
from modelbuild.linalg.distributions import f_tail
from modelbuild.search.scorer import LeastSquares


@dataclass(frozen=True)
class Context:
    """What the rest of the run knows about the final model."""

    source: str
    searched: bool
    scorer: LeastSquares  # on the pool, with the model's terms in their order
    hypotheses: list[Hypothesis]
    missing: dict[str, list[str]]


def examine(fitted: Fitted, context: Context) -> Final:
    model, solution, total = fitted.model, fitted.solution, fitted.measures.total
    sums = survey(fitted)
    points = Rows.of(fitted).figures(sums.points)
    residuals = np.concatenate(sums.residuals)
    stored = predictor.store(fitted, sums, context.missing)
    df_model = solution.rank - model.intercept
    testable = df_model > 0 and fitted.variance > 0
    f = max(total - solution.rss, 0) / df_model / fitted.variance if testable else np.nan
    robust_f, robust_p = inference.robust_test(fitted, np.arange(model.intercept, solution.rank))
    weights = fitted.regression.weights
    sentences, steps = readings(fitted, stored.variables)
    drawn, undrawn = effects(
        predictor.Forecaster(stored), sums.points, points.residual / points.roots
    )
    return Final(
        **asdict(fitted.fit()),
        source=context.source,
        searched=context.searched,
        term_keys=[term.key for term in model.terms],
        weights=weights.label if weights else None,
        exact=solution.exact,
        total_squares=total,
        df_model=df_model,
        f=f,
        p=float(f_tail(f, df_model, fitted.residual_df)),
        sigma=float(np.sqrt(fitted.variance)),
        level=fitted.errors.level,
        errors=fitted.errors.describe(fitted.df_tests) if fitted.robust else "classical",
        robust=fitted.robust,
        cluster=fitted.errors.cluster.columns[0] if fitted.errors.cluster else None,
        lags=fitted.errors.lags,
        df_tests=fitted.df_tests,
        robust_f=robust_f,
        robust_p=robust_p,
        coefficients=fitted.coefficients(),
        readings=sentences,
        steps=steps,
        term_tests=inference.term_tests(fitted, context.scorer),
        vif=collinearity.inflation(fitted),
        correlations=collinearity.correlations(fitted),
        hypotheses=context.hypotheses,
        diagnostics=diagnostics.diagnose(fitted, sums, points, residuals),
        unusual=diagnostics.unusual(fitted, sums, points),
        influence=diagnostics.influence(fitted, sums, points),
        points=Points(
            (sums.points.rows + 1).tolist(),
            points.fitted.tolist(),
            points.standardised.tolist(),
            points.leverage.tolist(),
        ),
        distribution=diagnostics.distribution(fitted, residuals),
        effects=drawn,
        undrawn=undrawn,
        predictor=stored,
    )
