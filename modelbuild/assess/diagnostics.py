"""Tests of the assumptions, and the rows that matter most, from the residual pass."""

import numpy as np

from modelbuild.assess.covariance import FULL_LEVERAGE
from modelbuild.assess.fitted import Fitted
from modelbuild.assess.residuals import EXTREMES, RowFigures, Sums, largest
from modelbuild.audit.final import Diagnostics, Distribution, Influence, Test, Unusual
from modelbuild.data.table import Coded
from modelbuild.linalg.arrays import Floats, column_squares
from modelbuild.linalg.distributions import (
    chi2_tail,
    f_tail,
    normal_scores,
    shapiro_wilk,
    t_tail,
)

SHAPIRO_ROWS = 5_000
_QUANTILES = 400
_LISTED = 10
_EVIDENT = 0.01  # share of the squared residuals
_FAR_OUT = 4  # standard deviations
_SINGULAR = 1e-10  # of a cross-product, so a relative length of 1e-5


def _untested(reason: str) -> Test:
    return Test(None, None, reason=reason)


def _explained(products: Floats, targets: Floats, scales: Floats) -> tuple[float, int]:
    """t' G⁻ t and the rank of G, judged against the columns' `scales` before projection."""
    scales = np.sqrt(np.where(scales > 0, scales, 1))
    values, vectors = np.linalg.eigh(products / np.outer(scales, scales))
    live = values > _SINGULAR
    return float(np.sum((targets / scales @ vectors[:, live]) ** 2 / values[live])), int(live.sum())


def _breusch_pagan(sums: Sums, rows: int) -> Test:
    """Koenker's n R² of e² on X. The size is the fitted variance's coefficient of variation."""
    raw = sums.spread_products
    centred = (raw - np.outer(raw[0], raw[0]) / rows)[1:, 1:]
    explained, df = _explained(centred[:-1, :-1], centred[-1, :-1], raw.diagonal()[1:-1])
    if not df or centred[-1, -1] <= _SINGULAR * raw[-1, -1]:
        return _untested("nothing varies for the variance to follow")
    statistic = rows * explained / centred[-1, -1]
    size = np.sqrt(explained * rows) / raw[0, -1]
    return Test(statistic, chi2_tail(statistic, df), df, size)


def _reset(sums: Sums, fitted: Fitted) -> Test:
    """The F-test of adding ŷ² and ŷ³. The size is the share of RSS that they explain."""
    onto_model, onto_residual, own = np.split(sums.power_products, [-3, -2])
    gain, df = _explained(own - onto_model.T @ onto_model, onto_residual[0], own.diagonal())
    residual_df, rss = fitted.residual_df - df, fitted.solution.rss
    if not df or not fitted.model.terms:
        return _untested("the model already fits each group its own mean")
    if residual_df < 1:
        return _untested("there are too few rows")
    f = gain / df / (max(rss - gain, 1e-15 * rss) / residual_df)
    return Test(f, float(f_tail(f, df, residual_df)), df, gain / rss)


def _breusch_godfrey(sums: Sums, e: Floats) -> Test:
    """n R² of e on X and the previous residual. The size is the lag-one correlation."""
    onto_model, product = sums.lagged.total[:-1, 0], sums.lagged.total[-1, 0]
    left = e[:-1] @ e[:-1] - onto_model @ onto_model
    if left <= _SINGULAR * (e @ e):
        return _untested("there are too few rows")
    statistic = len(e) * product**2 / left / (e @ e)
    return Test(statistic, chi2_tail(statistic, 1), 1, product / (e @ e))


def _most_curved(sums: Sums, points: RowFigures, names: list[str]) -> str | None:
    """The variable whose square or cube would explain most of the plotted residuals."""
    columns = sums.points.columns
    numbers = {n: v for n in names if not isinstance(v := columns[n], Coded) and np.ptp(v)}
    if not numbers:
        return None
    standard = np.array([(v - v.mean()) / v.std() for v in numbers.values()])
    powers = (np.concatenate([standard**2, standard**3]) * points.roots).T
    left = powers - points.q.T @ np.linalg.lstsq(points.q.T, powers)[0]
    new = column_squares(left) > _SINGULAR * column_squares(powers)
    gains = np.where(new, (points.residual @ left) ** 2 / column_squares(left), 0)
    evident = gains.max() >= _EVIDENT * (points.residual @ points.residual)
    return list(numbers)[gains.argmax() % len(numbers)] if evident else None


def diagnose(fitted: Fitted, sums: Sums, points: RowFigures, e: Floats) -> Diagnostics:
    rows, df = len(e), fitted.residual_df
    if not fitted.variance > 0:
        exact = _untested("the fit is exact")
        return Diagnostics(exact, exact, exact, exact, exact)
    standard = (e - e.mean()) / e.std()
    squares = standard * standard
    skewness, kurtosis = float(squares @ standard / rows), float(squares @ squares / rows - 3)
    jarque_bera = rows / 6 * (skewness**2 + kurtosis**2 / 4)
    shapiro = _untested(f"it needs 4 to {SHAPIRO_ROWS:,} rows")
    if 4 <= rows <= SHAPIRO_ROWS and np.isfinite(skewness):
        shapiro = Test(*shapiro_wilk(e))
    reset = _reset(sums, fitted)
    curved = reset.p is not None and reset.p < 0.05
    worst = largest(np.abs(points.standardised), 1)
    share = min(float(points.standardised[worst[0]] ** 2 / df), 1 - 1e-15) if len(worst) else np.nan
    studentised = np.sqrt(share * (df - 1) / (1 - share))
    return Diagnostics(
        press=sums.press,
        predicted_r2=1 - sums.press / fitted.measures.total,
        durbin_watson=float(np.sum(np.diff(e) ** 2) / (e @ e)),
        breusch_pagan=_breusch_pagan(sums, rows),
        breusch_godfrey=_breusch_godfrey(sums, e),
        reset=reset,
        shapiro_wilk=shapiro,
        jarque_bera=Test(jarque_bera, chi2_tail(jarque_bera, 2), 2),
        skewness=skewness,
        excess_kurtosis=kurtosis,
        curved=_most_curved(sums, points, fitted.model.predictors) if curved else None,
        outlier_p=float(np.minimum(2 * rows * t_tail(studentised, df - 1), 1)),
        outlier_row=int(sums.points.rows[worst[0]]) + 1 if len(worst) else None,
        outlier_share=share,
    )


def distribution(fitted: Fitted, e: Floats) -> Distribution:
    if not fitted.variance > 0:
        return Distribution([], [], [], [])
    ordered, rows = np.sort(e) / np.sqrt(fitted.variance), len(e)
    ranks = np.arange(rows)
    if rows > _QUANTILES:
        # Evenly spaced along the plot's axis, so the tails keep every point.
        reach = normal_scores(rows, rows)
        middle = rows * t_tail(np.linspace(reach, -reach, _QUANTILES), 1e9)
        ranks = np.unique([*ranks[:EXTREMES], *middle.astype(int), *ranks[-EXTREMES:]])
    counts, edges = np.histogram(ordered, int(np.clip(2 * rows ** (1 / 3), 5, 60)))
    normal = normal_scores(ranks + 1, rows)
    return Distribution(normal.tolist(), ordered[ranks].tolist(), edges.tolist(), counts.tolist())


def _far_value(sums: Sums, point: int) -> str | None:
    """The row's value that lies farthest from the others of its column, if it is far."""
    distances = {
        f"{name} = {values[point]:g}": abs(values[point] - values.mean()) / values.std()
        for name, values in sums.points.columns.items()
        if not isinstance(values, Coded) and values.std() and np.ptp(values) != 1  # nor 0 or 1
    }
    farthest = max(distances, key=distances.__getitem__, default=None)
    return farthest if farthest and distances[farthest] > _FAR_OUT else None


def unusual(fitted: Fitted, sums: Sums, points: RowFigures) -> list[Unusual]:
    """The most influential rows, then the largest residual and the highest leverages."""
    rows = fitted.sample.size
    by_cook = largest(points.cook, _LISTED)
    high = min(3 * fitted.solution.rank / rows, FULL_LEVERAGE)
    chosen = [
        *by_cook[:5],
        *by_cook[points.cook[by_cook] > 4 / rows],
        *largest(np.abs(points.standardised), 1),
        *(i for i in largest(points.leverage.round(10), 5) if points.leverage[i] >= high),
    ]
    return [
        Unusual(
            sums.points.rows[i] + 1,
            points.leverage[i],
            points.standardised[i],
            points.cook[i],
            _far_value(sums, i),
        )
        for i in dict.fromkeys(chosen)
    ]


def influence(fitted: Fitted, sums: Sums, points: RowFigures) -> Influence:
    """Exact deletion of a set I of rows: β − R⁻¹ Qᵢ' (1 − Qᵢ Qᵢ')⁻¹ eᵢ, by the SVD of Qᵢ."""
    chosen = largest(points.cook, EXTREMES)
    chosen = chosen[points.cook[chosen] > 4 / fitted.sample.size]
    if not len(chosen):
        return Influence([], 0, [])
    directions, lengths, mixes = np.linalg.svd(points.q[:, chosen], full_matrices=False)
    lost = lengths**2 > FULL_LEVERAGE  # only these rows told the model about such a direction
    pull = lengths / np.where(lost, np.inf, 1 - lengths**2) * (mixes @ points.residual[chosen])
    root = fitted.solution.root
    estimates = fitted.solution.estimates - root @ directions @ pull
    unknown = column_squares((root @ directions[:, lost]).T) > 1e-12 * column_squares(root.T)
    return Influence(
        sorted((sums.points.rows[chosen] + 1).tolist()),
        sums.influential,
        fitted.by_coefficient(np.where(unknown, np.nan, estimates)).tolist(),
    )
