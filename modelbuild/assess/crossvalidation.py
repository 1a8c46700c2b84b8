"""Out-of-sample error: over folds, with the whole search repeated in each, and on a holdout."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from modelbuild.assess.fitted import Fitted
from modelbuild.audit.base import CrossValidation
from modelbuild.audit.run import Holdout
from modelbuild.data.sample import Sample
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


def test_on_holdout(fitted: Fitted, holdout: Sample) -> Holdout:
    """The error of the final model as it stands, and its terms fitted anew on unseen rows."""
    learned, weights = fitted.design.learned, fitted.regression.weights
    fresh = Fitted.of(fitted.model, weights, holdout, learned, fitted.errors)
    estimates = np.zeros(fitted.regression.width)
    estimates[fitted.solution.basis] = fitted.solution.estimates
    squares = squared_error(fresh.triangle, estimates)
    rmse, r2 = (squares / holdout.size) ** 0.5, 1 - squares / fresh.measures.total
    if fresh.residual_df < 1:
        reason = "the holdout has too few rows for this model"
        return Holdout(holdout.size, rmse, r2 if holdout.size > 1 else None, [], reason)
    return Holdout(holdout.size, rmse, r2, fresh.coefficients())
