"""A finished search, turned from arrays into the audit's records."""

from collections.abc import Iterable
from itertools import repeat

import numpy as np
from msgspec.structs import replace

from modelbuild.audit import trail as records
from modelbuild.linalg.arrays import Floats, Mask
from modelbuild.linalg.distributions import f_tail
from modelbuild.search.hindsight import hidden_effects
from modelbuild.search.loop import Turn
from modelbuild.search.problem import Outcome
from modelbuild.search.rules import Moves, Pick, Rule
from modelbuild.search.skips import skipped
from modelbuild.search.space import Space


def record(outcome: Outcome, response: str) -> records.Search:
    problem, rule, now = outcome.problem, outcome.rule, outcome.scorer.now
    space, settings, measures = problem.space, problem.settings, rule.measures
    turns = outcome.turns or [Turn(outcome.scorer.inside, now, stop="the optimum is proven")]
    steps = [_step(turn, space, rule, problem.start) for turn in turns]
    terms = space.named(outcome.chosen)
    search = records.Search(
        name=problem.name,
        method=settings.method,
        criterion=settings.rule,
        enter=settings.enter,
        remove=settings.remove,
        hierarchy=settings.hierarchy,
        max_terms=settings.max_terms,
        kept=space.named(np.flatnonzero(space.kept)),
        start=measures.fit(response, space.named(np.flatnonzero(problem.start)), outcome.start),
        terms=terms,
        fit=measures.fit(response, terms, now),
        score=float(measures.shown(settings.rule, now)),
        stop=turns[-1].stop or "nothing qualifies",
        steps=steps,
        scored=1 + sum(len(step.trials) for step in steps),
    )
    if optima := outcome.optima:
        subsets = [
            records.Subset(
                int(model.sum()),
                space.named(np.flatnonzero(model)),
                score.rss,
                *(float(measures.shown(c, score)) for c in ("adj_r2", "aic", "bic", settings.rule)),
            )
            for model, score in optima.by_size
        ]
        return replace(
            search,
            subsets=subsets,
            scored=optima.scored,
            ruled_out=optima.ruled_out,
            all_sizes=optima.all_sizes,
        )
    if settings.rule == "f":
        search = replace(
            search,
            enter_range=None if settings.method == "backward" else _range(turns, "add"),
            remove_range=None if settings.method == "forward" else _range(turns, "remove"),
        )
    return replace(search, hidden=hidden_effects(outcome))


def _trials(moves: Moves, turn: Turn, space: Space, rule: Rule) -> Iterable[records.Trial]:
    measures, criterion = rule.measures, rule.criterion(moves.action)
    tests = measures.shown_f(turn.now, moves.scores)
    fits = [measures.shown(name, moves.scores).tolist() for name in ("adj_r2", "aic", "bic")]
    if criterion != "f":
        fits.append(measures.shown(criterion, moves.scores).tolist())
    df = tests.df.tolist()
    if moves.action == "swap":
        enters = [tuple(space.named(swap.enters)) for swap in turn.swaps]
        leaves = [tuple(space.named(swap.leaves)) for swap in turn.swaps]
        untested = [None] * len(df)
        columns = [map(" + ".join, enters), df, untested, untested, *fits, enters, leaves]
    else:
        p = f_tail(tests.f, tests.df, tests.residual_df)
        columns = [space.named(moves.terms.tolist()), df, tests.f.tolist(), p.tolist(), *fits]
    return map(records.Trial, repeat(moves.action), *columns)


def _step(turn: Turn, space: Space, rule: Rule, start: Mask) -> records.Step:
    trials = [trial for moves in turn.scored for trial in _trials(moves, turn, space, rule)]
    pick = turn.chosen or _nearest_miss(turn, rule)
    best, runner_up, margin, ties = None, None, None, []
    if pick:
        offset = _offset(turn, pick.moves)
        best = offset + pick.position
    if pick and turn.cause != "aliased":
        runner_up, margin = _runner_up(turn, rule, pick)
        tied = rule.measures.ties(turn.now, pick.moves.score(pick.position), pick.moves.scores)
        ties = [trials[i].term for i in (offset + np.flatnonzero(tied)).tolist() if i != best]
    made = trials[best] if best is not None and not turn.stop else None
    before = float(rule.measures.shown(rule.criterion("swap"), turn.now))
    rank = max(turn.now.rank, pick.moves.score(pick.position).rank) if pick else None
    return records.Step(
        action=made.action if made else "stop",
        term=made.term if made else None,
        df=made.df if made else None,
        f=made.f if made else None,
        p=made.p if made else None,
        adj_r2=made.adj_r2 if made else float(rule.measures.adj_r2(turn.now)),
        df_resid=None if rank is None else rule.measures.rows - rank,
        score_before=before,
        score=made.score if made else float(rule.measures.shown(rule.settings.rule, turn.now)),
        cause=turn.cause if made else None,
        best=best,
        runner_up=runner_up,
        margin=margin,
        ties=ties,
        trials=trials,
        skipped=[] if rule.settings.method == "best_subset" else skipped(turn, space, rule, start),
    )


def _offset(turn: Turn, moves: Moves) -> int:
    earlier = turn.scored[: [other.action for other in turn.scored].index(moves.action)]
    return sum(len(other.terms) for other in earlier)


def _nearest_miss(turn: Turn, rule: Rule) -> Pick | None:
    if rule.settings.rule == "f":
        tested = [pick for pick in turn.picks if pick.moves.action != "swap"]
        return tested[-1] if tested else None
    return min(turn.picks, key=lambda pick: pick.loss, default=None)


def _runner_up(turn: Turn, rule: Rule, pick: Pick) -> tuple[int | None, float | None]:
    """The second best of the moves that competed with `pick`, and its distance."""
    criterion = rule.criterion(pick.moves.action)
    apart = rule.settings.rule == "f" or pick.moves.action == "swap"
    rivals = [pick.moves] if apart else [m for m in turn.scored if m.action != "swap"]

    def values(moves: Moves) -> Floats:
        if criterion == "adj_r2":
            return np.asarray(-rule.measures.adj_r2(moves.scores))
        return rule.losses(turn.now, moves) / (np.log(10) if criterion == "f" else 1)

    losses = np.concatenate([values(moves) for moves in rivals])
    first = _offset(turn, rivals[0])
    own = _offset(turn, pick.moves) + pick.position - first
    best, losses[own] = losses[own], np.inf
    if not np.isfinite(losses.min()):
        return None, None
    return first + int(losses.argmin()), max(float(losses.min() - best), 0.0)


def _range(turns: list[Turn], action: str) -> tuple[float, float]:
    """The thresholds, from the first up to but not including the second, that give this path."""
    low, high = 0.0, 1.0
    for turn in turns:
        forced = turn.cause != "rule"
        for pick in turn.picks:
            if pick.moves.action == action and not forced:
                p = float(np.exp(-abs(pick.loss)))
                if pick.qualifies == (action == "add"):
                    low = max(low, p)
                else:
                    high = min(high, p)
    return low, high
