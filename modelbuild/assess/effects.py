"""What the model says along each variable, with the others held at typical values."""

from typing import NamedTuple

import numpy as np

from modelbuild.assess.predictor import Forecaster
from modelbuild.audit.final import Curve, Effect, Variable
from modelbuild.data.cells import as_text
from modelbuild.data.table import Chunk, Coded, Values, take
from modelbuild.design.learning import recode
from modelbuild.linalg.arrays import Floats, Indices

MOST_EFFECTS = 60
_GRID = 41
_MOST_CURVES = 6
_MOST_POSITIONS = 60
_FEW_VALUES = 2


class _Axis(NamedTuple):
    """Values of a variable to evaluate at, and where each plotted row lies among them."""

    values: Values
    labels: list[str]  # empty for a continuous axis
    place: Floats  # of each plotted row; NaN if it is at none of a discrete axis's values


def effects(forecaster: Forecaster, points: Chunk, residuals: Floats) -> list[Effect]:
    variables = {variable.name: variable for variable in forecaster.record.variables}
    return [
        _effect(forecaster, variables, name, points, residuals)
        for name in list(variables)[:MOST_EFFECTS]
    ]


def _effect(
    forecaster: Forecaster,
    variables: dict[str, Variable],
    name: str,
    points: Chunk,
    residuals: Floats,
) -> Effect:
    partners = [c for term in forecaster.terms if name in term.columns for c in term.columns]
    moderator = next((other for other in partners if other != name), None)
    axis = _discrete(forecaster, variables[name], points, _MOST_POSITIONS)
    axis = axis or _continuous(variables[name], points)
    lines = _Axis(np.zeros(1), [""], np.zeros(len(residuals)))
    if moderator:
        found = _discrete(forecaster, variables[moderator], points, _MOST_CURVES)
        lines = found or _quantiles(np.asarray(points.columns[moderator]))
    positions = len(axis.labels) or _GRID
    shown = np.flatnonzero(~np.isnan(axis.place + lines.place))
    curve_of = lines.place[shown].astype(int)

    def at(own: Values, line: Indices) -> Chunk:
        columns = {n: _typical(variable, len(line)) for n, variable in variables.items()}
        others = {moderator: take(lines.values, line)} if moderator else {}
        return Chunk.of(columns | others | {name: own}, len(line))

    line, position = np.divmod(np.arange(len(lines.labels) * positions), positions)
    grid = forecaster.at(at(take(axis.values, position), line))
    partial = forecaster.at(at(take(points.columns[name], shown), curve_of)).fit + residuals[shown]
    margins = [np.zeros(len(line)), -grid.mean_margin, grid.mean_margin]
    if len(variables) == 1:
        margins += [-grid.new_margin, grid.new_margin]
    bands = np.array([grid.fit + margin for margin in margins]).reshape(len(margins), -1, positions)
    return Effect(
        variable=name,
        grid=np.asarray(np.arange(positions) if axis.labels else axis.values, float).tolist(),
        levels=axis.labels,
        moderator=moderator,
        curves=[Curve(label, *bands[:, i].tolist()) for i, label in enumerate(lines.labels)],
        x=axis.place[shown].tolist(),
        y=partial.tolist(),
        curve=curve_of.tolist(),
    )


def _typical(variable: Variable, size: int) -> Values:
    if isinstance(variable.typical, str):
        return Coded(np.zeros(size, int), (variable.typical,))
    return np.broadcast_to(variable.typical, size)


def _continuous(variable: Variable, points: Chunk) -> _Axis:
    """Half of the grid is even and half follows the data, where a log or a spline bends most."""
    values = np.asarray(points.columns[variable.name])
    even = np.linspace(variable.low or 0, variable.high or 0, _GRID - _GRID // 2)
    dense = np.quantile(values, (np.arange(_GRID // 2) + 0.5) / (_GRID // 2))
    return _Axis(np.sort(np.concatenate([even, dense])), [], values)


def _quantiles(values: Floats) -> _Axis:
    levels = np.unique(np.quantile(values, [0.1, 0.5, 0.9], method="lower"))
    nearest = np.abs(values[:, None] - levels).argmin(axis=1)
    return _Axis(levels, [f"{level:g}" for level in levels], nearest.astype(float))


def _discrete(forecaster: Forecaster, variable: Variable, points: Chunk, most: int) -> _Axis | None:
    """The commonest levels of a category, or values of a number that the model treats as one."""
    values = points.columns[variable.name]
    if isinstance(values, Coded):
        labels = variable.levels or []
        codes = recode(values, labels)
    else:
        distinct, codes = np.unique(values, return_inverse=True)
        as_factor = f"C(`{variable.name}`)"
        if len(distinct) > _FEW_VALUES and all(
            factor.power[0] != as_factor for factor in forecaster.design.factors
        ):
            return None
        labels = list(map(as_text, distinct.tolist()))
    counts = np.bincount(codes, minlength=len(labels))
    chosen = np.sort(np.argsort(-counts, kind="stable")[:most])
    place = np.full(len(labels), np.nan)
    place[chosen] = np.arange(len(chosen))
    return _Axis(
        Coded(chosen, tuple(labels)) if isinstance(values, Coded) else distinct[chosen],
        [labels[code] for code in chosen],
        place[codes],
    )
