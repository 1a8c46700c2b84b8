"""The value of moves. The loop sees only `Scorer`; `LeastSquares` answers from a triangle."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Protocol

import numpy as np

from modelbuild.linalg.arrays import Floats, Indices, Mask
from modelbuild.linalg.projection import Projection
from modelbuild.linalg.triangle import Triangle
from modelbuild.search.measures import Score, Scores

_NEGLIGIBLE = 1e-7  # a scaled coefficient this small takes no part in an alias


class Scorer(Protocol):
    inside: Mask

    @property
    def now(self) -> Score: ...

    def adding(self, terms: Indices) -> Scores: ...

    def removing(self, terms: Indices) -> Scores: ...

    def move(self, enters: Sequence[int], leaves: Sequence[int]) -> None: ...

    def spanning(self, term: int) -> list[int]: ...


class Layout:
    """Each term's columns in the pool. Terms may share columns."""

    def __init__(self, columns: Sequence[Indices]) -> None:
        self.columns = columns
        self.flat = np.concatenate([np.zeros(0, int), *columns])
        self.sizes = np.array([len(own) for own in columns], int)
        self.owners = np.repeat(np.arange(len(columns)), self.sizes)

    def of(self, terms: Sequence[int] | Indices) -> Indices:
        """With a column as often as terms use it."""
        return np.concatenate([self.flat[:0], *(self.columns[term] for term in terms)])

    def beyond(self, term: int, parents: Sequence[int]) -> Indices:
        """The term's columns that neither its parents nor the intercept bring."""
        inherited = {0, *self.of(parents).tolist()}
        return np.array([c for c in self.columns[term].tolist() if c not in inherited], int)

    @cached_property
    def users(self) -> dict[int, list[int]]:
        """The terms that use each column, the narrowest first."""
        users: dict[int, list[int]] = {}
        for term in np.argsort(self.sizes, kind="stable").tolist():
            for column in self.columns[term].tolist():
                users.setdefault(column, []).append(term)
        return users


class LeastSquares:
    def __init__(
        self, triangle: Triangle, layout: Layout, inside: Mask, intercept: bool = True
    ) -> None:
        self.layout = layout
        self.inside = inside.copy()
        # How many of the model's terms use each column.
        self._uses = np.bincount(
            layout.flat[inside[layout.owners]], minlength=triangle.matrix.shape[1]
        )
        self._uses[0] += intercept
        self.projection = Projection(triangle, np.flatnonzero(self._uses))

    @property
    def now(self) -> Score:
        return Score(self.projection.rss, self.projection.rank)

    def adding(self, terms: Indices) -> Scores:
        return self._each(terms, 0, self.projection.adding_each, self.projection.adding)

    def removing(self, terms: Indices) -> Scores:
        return self._each(terms, 1, self.projection.removing_each, self.projection.removing)

    def _each(
        self,
        terms: Indices,
        uses: int,
        singly: Callable[[Indices], tuple[Floats, Indices]],
        jointly: Callable[[Indices], tuple[float, int]],
    ) -> Scores:
        """A move changes those of a term's columns that have `uses` users now."""
        changing = self._uses[self.layout.flat] == uses
        columns = self.layout.flat[changing]
        widths = np.bincount(self.layout.owners[changing], minlength=len(self.inside))
        starts, widths = (widths.cumsum() - widths)[terms], widths[terms]
        rss, rank = np.empty(len(terms)), np.empty(len(terms), int)
        single = widths == 1
        if single.any():
            rss[single], rank[single] = singly(columns[starts[single]])
        for i in np.flatnonzero(~single).tolist():
            rss[i], rank[i] = jointly(columns[starts[i] : starts[i] + widths[i]])
        return Scores(rss, rank)

    def adding_together(self, terms: Sequence[int]) -> Score:
        columns = np.unique(self.layout.of(terms))
        return Score(*self.projection.adding(columns[self._uses[columns] == 0]))

    def move(self, enters: Sequence[int], leaves: Sequence[int]) -> None:
        before = self._uses > 0
        for terms, change in ((enters, 1), (leaves, -1)):
            for term in terms:
                self._uses[self.layout.columns[term]] += change
                self.inside[term] = change > 0
        now = self._uses > 0
        if len(leaves):
            self.projection.remove(np.flatnonzero(before & ~now))
        if len(enters):
            self.projection.add(np.flatnonzero(now & ~before))

    def spanning(self, term: int) -> list[int]:
        """The model's terms that an aliased term is a combination of."""
        weights = np.abs(self.projection.coefficients(self.layout.columns[term]))
        columns = 1 + np.flatnonzero((weights[1:] > _NEGLIGIBLE).any(axis=1))
        users = self.layout.users
        return sorted({next(t for t in users[c] if self.inside[t]) for c in columns.tolist()})

    def estimates(self) -> Floats:
        """A coefficient for each column of the triangle, in the data's units."""
        scales = self.projection.scales
        return np.asarray(self.projection.coefficients() * scales[-1] / scales)
