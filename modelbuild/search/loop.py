"""The one loop behind forward, backward and stepwise selection."""

from dataclasses import dataclass, field

import numpy as np

from modelbuild.audit.trail import Cause, Stop
from modelbuild.linalg.arrays import Indices, Mask
from modelbuild.progress import tell
from modelbuild.search.measures import Score, Scores
from modelbuild.search.rules import Moves, Pick, Rule
from modelbuild.search.scorer import Scorer
from modelbuild.search.space import Space, Swap


@dataclass
class Turn:
    """One step as arrays. `trail` turns it into records if anyone asks."""

    inside: Mask
    now: Score
    scored: list[Moves] = field(default_factory=list)
    picks: list[Pick] = field(default_factory=list)  # the best of each kind that was judged
    swaps: list[Swap] = field(default_factory=list)
    barred_swaps: list[Swap] = field(default_factory=list)
    spanned: dict[int, list[int]] = field(default_factory=dict)  # term: the terms that span it
    too_wide: list[int] = field(default_factory=list)  # would leave no residual df
    chosen: Pick | None = None
    cause: Cause = "rule"
    stop: Stop | None = None

    def change(self) -> Swap:
        assert self.chosen
        action, term = self.chosen.moves.action, self.chosen.term
        if action == "swap":
            return self.swaps[term]
        return Swap([term], []) if action == "add" else Swap([], [term])


@dataclass(frozen=True)
class Walker:
    scorer: Scorer
    space: Space
    rule: Rule
    label: str | None = None  # without one, as in a resample, nothing is kept for a trail

    @property
    def limit(self) -> int:
        most = self.rule.settings.max_terms
        return len(self.space.labels) if most is None else most

    def walk(self) -> list[Turn]:
        turns: list[Turn] = []
        visited = set()
        while True:
            turn = Turn(self.scorer.inside.copy(), self.scorer.now)
            visited.add(turn.inside.tobytes())
            self._choose(turn)
            if turn.chosen is None:
                turn.stop = self._why_stop(turn, turns[-1] if turns else None)
            elif turn.change().applied(turn.inside).tobytes() in visited:
                turn.stop = "a model would be revisited"
            turns = turns if self.label else []
            turns.append(turn)
            if turn.stop:
                return turns
            self.scorer.move(*turn.change())
            if self.label:
                tell(self.label, len(turns))

    def _choose(self, turn: Turn) -> None:
        settings = self.rule.settings
        if settings.method != "forward":
            self._consider_removals(turn)
            if turn.chosen and (settings.rule == "f" or turn.cause != "rule"):
                return
        if self.rule.measures.exact(turn.now.rss):
            return
        if settings.method != "backward" and turn.inside.sum() < self.limit:
            self._judge(turn, self._additions(turn))
        if turn.chosen is None and self.space.groups:
            self._judge(turn, self._swaps(turn))

    def _judge(self, turn: Turn, moves: Moves) -> None:
        turn.scored.append(moves)
        if pick := self.rule.best(turn.now, moves):
            turn.picks.append(pick)
            if pick.qualifies and (turn.chosen is None or pick.loss < turn.chosen.loss):
                turn.chosen = pick

    def _consider_removals(self, turn: Turn) -> None:
        terms = np.flatnonzero(self.space.removable(turn.inside))
        moves = Moves("remove", terms, self.scorer.removing(terms))
        idle = np.flatnonzero(moves.scores.rank == turn.now.rank)
        if len(idle):
            turn.scored.append(moves)
            turn.chosen, turn.cause = Pick(moves, int(idle[-1]), np.nan, True), "aliased"
            return
        self._judge(turn, moves)
        if turn.picks and turn.inside.sum() > self.limit:
            turn.cause = "rule" if turn.chosen else "max_terms"
            turn.chosen = turn.picks[0]

    def _additions(self, turn: Turn) -> Moves:
        terms = np.flatnonzero(self.space.addable(turn.inside))
        moves = Moves("add", terms, self.scorer.adding(terms))
        aliased = moves.scores.rank == turn.now.rank
        too_wide = moves.scores.rank >= self.rule.measures.rows
        if self.label:
            turn.spanned = {term: self.scorer.spanning(term) for term in terms[aliased].tolist()}
        turn.too_wide = terms[too_wide].tolist()
        return moves.where(np.flatnonzero(~(aliased | too_wide)))

    def _swaps(self, turn: Turn) -> Moves:
        scores = []
        for swap in self.space.swaps(turn.inside):
            model = swap.applied(turn.inside)
            score = None
            if self.space.permits(model) and model.sum() <= self.limit:
                self.scorer.move(swap.enters, swap.leaves)
                score = self.scorer.now
                self.scorer.move(swap.leaves, swap.enters)
            if score and score.rank < self.rule.measures.rows:
                scores.append(score)
                turn.swaps.append(swap)
            else:
                turn.barred_swaps.append(swap)
        rank: Indices = np.array([score.rank for score in scores], int)
        return Moves(
            "swap", np.arange(len(scores)), Scores(np.array([s.rss for s in scores]), rank)
        )

    def _why_stop(self, turn: Turn, previous: Turn | None) -> Stop:
        if self.rule.measures.exact(turn.now.rss):
            return "exact fit"
        if turn.inside.sum() >= self.limit:
            could_add = self.rule.settings.method != "backward"
            forced = previous is not None and previous.cause == "max_terms"
            if forced or (could_add and self.space.addable(turn.inside).any()):
                return "max_terms"
        if turn.too_wide and not any(pick.moves.action == "add" for pick in turn.picks):
            return "no degrees of freedom left"
        return "nothing qualifies"
