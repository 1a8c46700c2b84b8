"""Out-of-sample error: over folds, with the whole search repeated in each, and on a holdout."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from modelbuild.assess.fitted import Fitted
from modelbuild.audit.base import Coefficient, CrossValidation
from modelbuild.audit.run import Holdout
from modelbuild.data.sample import Sample
from modelbuild.data.table import Chunk
from modelbuild.design.matrix import Design
from modelbuild.errors import ModelbuildError
from modelbuild.linalg.arrays import Floats
from modelbuild.linalg.triangle import Triangle, leave_each_out
from modelbuild.progress import track
from modelbuild.threads import ordered_map


def squared_error(triangle: Triangle, estimates: Floats) -> float:
    """Of the rows behind a triangle, given a coefficient for each of its columns."""
    errors = triangle.matrix[:, -1] - triangle.matrix @ estimates
    return float(errors @ errors)


@dataclass(frozen=True)
class Folds:
    parts: Sequence[Triangle]

    @cached_property
    def _training(self) -> list[Triangle]:
        return leave_each_out(self.parts)

    def validate(
        self, name: str, columns: list[int], estimate: Callable[[Triangle], Floats], total: float
    ) -> CrossValidation:
        """`estimate` builds a model, selection included, from the `columns` of a triangle."""

        def error(fold: tuple[Triangle, Triangle]) -> float:
            training, held = (triangle.select(columns) for triangle in fold)
            return squared_error(held, estimate(training))

        folds = len(self.parts)
        errors = ordered_map(error, zip(self._training, self.parts, strict=True))
        try:
            squares = sum(track(errors, f"Cross-validating {name}", folds))
        except ModelbuildError as failure:
            return CrossValidation(None, None, folds, f"in a fold, {failure.message}")
        rows = sum(part.rows for part in self.parts)
        return CrossValidation((squares / rows) ** 0.5, 1 - squares / total, folds)


def _with_known_levels(design: Design, sample: Sample) -> Sample:
    def unseen(chunk: Chunk) -> Floats:
        codes = [value for factor, value in design.evaluate(chunk).items() if factor.categorical]
        return np.asarray(np.min([np.zeros(len(chunk.rows)), *codes], axis=0))

    return sample.grouped(sample.gather(design.names, unseen, design.width).astype(int))


def test_on_holdout(fitted: Fitted, holdout: Sample) -> Holdout:
    """The error of the final model as it stands, and its terms fitted anew on unseen rows."""
    known = _with_known_levels(fitted.design, holdout)
    unseen, too_few = holdout.size - known.size, "the holdout has too few rows for this model"
    if not known.size:
        return Holdout(holdout.size, None, None, unseen, [], too_few)
    learned, weights = fitted.design.learned, fitted.regression.weights
    fresh = Fitted.of(fitted.model, weights, known, learned, fitted.errors)
    estimates = np.zeros(fitted.regression.width)
    estimates[fitted.solution.basis] = fitted.solution.estimates
    squares, measures = squared_error(fresh.triangle, estimates), fresh.measures
    rmse = (squares / known.size) ** 0.5
    r2 = None if measures.exact(measures.total) else 1 - squares / measures.total
    if fresh.residual_df < 1:
        return Holdout(holdout.size, rmse, r2, unseen, [], too_few)
    # Without a reference level, say, a coefficient would mean something else than its name says.
    shifted = fresh.entangled - fitted.entangled
    coefficients = [
        Coefficient(c.name, c.term, c.key, c.unit, None) if column in shifted else c
        for column, c in zip(fresh.columns, fresh.coefficients(), strict=True)
    ]
    return Holdout(holdout.size, rmse, r2, unseen, coefficients)
