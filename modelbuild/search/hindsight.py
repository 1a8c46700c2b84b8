"""What a greedy search missed: effects that hierarchy hid, and the gap to the best subset."""

from collections.abc import Iterable

import numpy as np

from modelbuild.audit import trail as records
from modelbuild.linalg.distributions import f_tail
from modelbuild.search.measures import Score, Scores
from modelbuild.search.problem import Outcome

_HIDDEN_KEPT = 10


def hidden_effects(outcome: Outcome) -> list[records.HiddenEffect]:
    space, scorer, measures = outcome.problem.space, outcome.scorer, outcome.rule.measures
    inside, outbid = scorer.inside, space.outbid(scorer.inside)
    blocked: list[tuple[int, list[int], Score]] = []
    orphans = space.orphans(inside)
    if outcome.problem.settings.method == "backward":  # it cannot add what its start left out
        orphans |= space.orphans(outcome.problem.start)
    for term in np.flatnonzero(orphans & ~inside).tolist():
        missing = [parent for parent in space.parents[term] if not inside[parent]]
        if not outbid[[term, *missing]].any():
            score = scorer.adding_together([term, *missing])
            if scorer.now.rank < score.rank < measures.rows:
                blocked.append((term, missing, score))
    if not blocked or measures.exact(scorer.now.rss):
        return []
    rss, rank = zip(*(score for _, _, score in blocked), strict=True)
    tests = measures.shown_f(scorer.now, Scores(np.array(rss), np.array(rank)))
    p = f_tail(tests.f, tests.df, tests.residual_df)
    return [
        records.HiddenEffect(
            space.labels[blocked[i][0]],
            space.named(blocked[i][1]),
            int(tests.df[i]),
            float(tests.f[i]),
            float(p[i]),
            min(float(p[i]) * len(blocked), 1.0),
        )
        for i in np.argsort(p, kind="stable")[:_HIDDEN_KEPT].tolist()
    ]


def shortfalls(greedy: Outcome, exhaustive: Iterable[Outcome]) -> list[records.Shortfall]:
    found = []
    for best in exhaustive:
        if best.optima and best.problem.space.labels == greedy.problem.space.labels:
            criterion, measures = best.rule.settings.rule, best.rule.measures
            own, optimum = (measures.shown(criterion, o.scorer.now) for o in (greedy, best))
            size = greedy.scorer.inside.sum()
            lowest = [score.rss for model, score in best.optima.by_size if model.sum() == size]
            excess = greedy.scorer.now.rss / lowest[0] - 1 if lowest else None
            gap = float(optimum - own if criterion == "adj_r2" else own - optimum)
            found.append(records.Shortfall(best.problem.name, criterion, gap, excess))
    return found
