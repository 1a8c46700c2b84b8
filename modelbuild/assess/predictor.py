"""The final model as plain data, and its value on new rows."""

from dataclasses import dataclass

import numpy as np

from modelbuild.assess.fitted import Fitted
from modelbuild.assess.residuals import Sums
from modelbuild.audit.final import Predictor, StoredFactor, Variable
from modelbuild.data.table import Chunk, Coded, Values
from modelbuild.design.evaluation import as_numbers, evaluate
from modelbuild.design.learning import Learned
from modelbuild.design.matrix import Design, unusable
from modelbuild.design.syntax import parse
from modelbuild.design.terms import INTERCEPT, Factor, Term
from modelbuild.linalg.arrays import Floats, Mask, column_squares

_ESTIMABLE = 1e-7


def _stored(factor: Factor) -> StoredFactor:
    return StoredFactor(factor.key, factor.label, factor.categorical)


def _restored(stored: StoredFactor) -> Factor:
    return Factor(stored.key, stored.label, parse(stored.key), stored.categorical)


def _variable(name: str, sums: Sums) -> Variable:
    values = sums.points.columns[name]
    if isinstance(values, Coded):
        counts = sums.counts[name]
        present = [values.levels[code] for code in np.flatnonzero(counts)]
        return Variable(name, present, None, None, values.levels[counts.argmax()])
    median = float(np.quantile(values, 0.5, method="lower"))  # a value that really occurs
    return Variable(name, None, sums.lows[name], sums.highs[name], median)


def store(fitted: Fitted, sums: Sums, missing: dict[str, list[str]]) -> Predictor:
    model, solution, learned = fitted.model, fitted.solution, fitted.design.learned
    weights = fitted.regression.weights
    squares = column_squares(fitted.triangle.matrix[:, :-1])
    return Predictor(
        response=_stored(model.response),
        weights=_stored(weights) if weights else None,
        terms=[[_stored(factor) for factor in term.factors] for term in model.all_terms],
        states=fitted.states,
        levels={f.key: learned.levels[f.key] for f in fitted.design.factors if f.categorical},
        variables=[_variable(name, sums) for name in model.predictors],
        missing=missing,
        basis=solution.basis.tolist(),
        estimates=solution.estimates.tolist(),
        root=[row[i:] for i, row in enumerate(solution.root.tolist())],
        spread=fitted.spread.tolist() if fitted.robust else None,
        aliased=solution.aliased.tolist(),
        relations=solution.relations.tolist(),
        norms=np.sqrt(squares / squares[0]).tolist(),
        variance=fitted.variance,
        critical=fitted.critical,
        # Unweighted, since a new row's weight does not make it any less of an extrapolation.
        max_leverage=sums.reach,
        mean_weight=float(squares[0]) / fitted.sample.size,
        smearing=sums.smeared / fitted.sample.size,
    )


@dataclass(frozen=True)
class Forecast:
    """NaN in the rows that `unusable` or `unidentified` marks."""

    fit: Floats
    mean_margin: Floats
    new_margin: Floats
    leverage: Floats
    unusable: dict[Factor, Mask]
    unidentified: Mask


class Forecaster:
    """Rebuilt from a record by parsing its keys: no code is run and nothing is learned anew."""

    def __init__(self, record: Predictor) -> None:
        self.record = record
        self.response = _restored(record.response)
        self.weights = _restored(record.weights) if record.weights else None
        self.terms = [
            Term.of(*map(_restored, term)) if term else INTERCEPT for term in record.terms
        ]
        self.design = Design(self.terms, Learned(record.states, record.levels))
        rank = len(record.basis)
        self._root = np.zeros((rank, rank))
        for i, row in enumerate(record.root):
            self._root[i, i:] = row
        self._spread = None if record.spread is None else np.array(record.spread)
        self._estimates = np.array(record.estimates)
        self._relations = np.array(record.relations).reshape(rank, len(record.aliased))

    def typical(self, size: int) -> dict[str, Values]:
        """Rows in which each variable has its median or its commonest level."""
        return {
            v.name: Coded(np.zeros(size, int), (v.typical,))
            if isinstance(v.typical, str)
            else np.broadcast_to(v.typical, size)
            for v in self.record.variables
        }

    @np.errstate(all="ignore")
    def at(self, chunk: Chunk) -> Forecast:
        record, values = self.record, self.design.evaluate(chunk)
        bad = {factor: unusable(factor, value) for factor, value in values.items()}
        columns = np.empty((self.design.width, len(chunk.rows)))
        self.design.fill(values, columns)
        x = columns[record.basis]
        # A row that breaks a dependence which held in the data has no unique prediction.
        breach = np.abs(columns[record.aliased] - self._relations.T @ x)
        norms = np.array(record.norms)
        size = np.abs(self._relations.T) @ (np.abs(x) + norms[record.basis, None])
        unidentified = (breach > _ESTIMABLE * (size + norms[record.aliased, None])).any(axis=0)
        void = np.any([unidentified, *bad.values()], axis=0)
        x[:, void] = np.nan
        leverage = column_squares(self._root.T @ x)
        variance, critical = np.array([record.variance, record.critical], float)
        mean = leverage * variance if self._spread is None else column_squares(self._spread.T @ x)
        new = mean + variance / self._weights(chunk)
        margins = critical * np.sqrt([mean, new])
        return Forecast(self._estimates @ x, margins[0], margins[1], leverage, bad, unidentified)

    def _weights(self, chunk: Chunk) -> Floats | float:
        """A new row's own weight if it has one, else the mean weight of the data."""
        if self.weights is None or not chunk.columns.keys() >= set(self.weights.columns):
            return self.record.mean_weight
        weights = as_numbers(evaluate(self.weights.node, chunk, self.record.states))
        return np.where(weights > 0, weights, self.record.mean_weight)
