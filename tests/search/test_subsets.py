from itertools import chain, combinations

import numpy as np
import pytest

import modelbuild
from modelbuild.search import branch
from tests.helpers import decision, example, linear, mixed, refit, refusal, search

PARENTS = {"x:a": {"x", "a"}, "a:b": {"a", "b"}, "x:z": {"x", "z"}, "I(x**2)": {"x"}}
TERMS = ["x", "z", "u", "a", "b", "c", "sum", "lone", *PARENTS]


def loss(fit, criterion, variance):
    k = len(fit.params) + 1
    return {
        "bic": fit.bic,
        "aic": fit.aic,
        "aicc": fit.aic + 2 * k * (k + 1) / (fit.nobs - k - 1),
        "adj_r2": -fit.rsquared_adj,
        "cp": fit.ssr / variance + 2 * k,
    }[criterion]


@pytest.mark.parametrize("seed", range(30))
def test_best_subset_equals_brute_force(seed):
    random = np.random.default_rng(seed)
    frame = mixed(seed, rows=60).assign(sum=lambda d: d.x + d.z, lone="only")
    terms = [str(term) for term in random.choice(TERMS, 7, replace=False)]
    strict, weights = seed % 3 > 0, "w" if seed % 2 else None
    criterion = ["bic", "aic", "aicc", "adj_r2", "cp"][seed % 5]
    mains = [term for term in terms if term not in PARENTS]
    rivals = mains[:2] if seed % 4 == 1 else []
    kept, most = mains[-1:] if seed % 4 == 2 else [], 3 if seed % 7 == 0 else 7

    def permitted(model):
        whole = not strict or all(PARENTS.get(t, set()) & set(terms) <= set(model) for t in model)
        return whole and set(kept) <= set(model) and len(set(rivals) & set(model)) < 2

    models = filter(permitted, chain(*(combinations(terms, size) for size in range(most + 1))))
    fits = {frozenset(model): refit(model, frame, weights) for model in models}
    variance = refit(terms, frame, weights).mse_resid
    hierarchy = "strict" if strict else "none"
    [found] = search(
        frame,
        terms + [{"one_of": rivals}] * bool(rivals),
        weights=weights,
        searches={
            "method": "best_subset",
            "criterion": criterion,
            "hierarchy": hierarchy,
            "max_terms": most,
        },
        decisions=[decision(keep=term) for term in kept],
    ).searches
    best = min(loss(fit, criterion, variance) for fit in fits.values())
    assert loss(fits[frozenset(found.terms)], criterion, variance) == pytest.approx(best, abs=1e-8)
    assert [s.size for s in found.subsets] == sorted({len(model) for model in fits} - {0})
    for subset in found.subsets:
        lowest = min(fit.ssr for model, fit in fits.items() if len(model) == subset.size)
        assert subset.rss == pytest.approx(lowest, rel=1e-9)
        assert fits[frozenset(subset.terms)].ssr == pytest.approx(lowest, rel=1e-9)


@pytest.mark.parametrize(("rows", "cells"), [(40, 2**19), (40, 200), (9, 2**19)])
def test_bounds_lose_nothing_with_small_batches_or_more_terms_than_rows(rows, cells, monkeypatch):
    monkeypatch.setattr(branch, "_BATCH_CELLS", cells)
    monkeypatch.setattr(branch, "_HELD_CELLS", cells)
    frame = linear(3, rows=rows, width=12, slopes=(0.4, 0.3, 0.2))
    found = modelbuild.select("y ~ .", frame, method="best_subset")
    x = frame.to_numpy() - frame.to_numpy().mean(axis=0)
    assert len(found.subsets) == min(12, rows - 2)
    for subset in found.subsets:
        fits = (
            np.linalg.lstsq(x[:, own], x[:, -1]) for own in combinations(range(12), subset.size)
        )
        assert subset.rss == pytest.approx(min(fit[1][0] for fit in fits), rel=1e-7)
    assert found.ruled_out > 0 or rows < 12


def test_of_equal_models_the_smallest_and_first_listed_wins():
    frame = linear(0).assign(copy=lambda d: -d.x2, total=lambda d: d.x1 + d.x2)
    assert modelbuild.select("y ~ .", frame, method="best_subset").terms == ["x1", "x2"]
    exact = linear(0).assign(y=lambda d: d.x2 + d.x4)
    assert modelbuild.select("y ~ .", exact, method="best_subset").terms == ["x2", "x4"]


def test_past_its_budget_it_names_no_model():
    message = refusal(
        modelbuild.select, "y ~ .", linear(0, width=25), method="best_subset", budget=0.01
    )
    assert "without proving" in message
    assert "Raise 'budget'" in message


def test_a_greedy_search_is_measured_against_the_optimum():
    frame = example("cement")
    forward, _ = search(frame, searches=["forward", "best_subset"]).searches
    greedy, best = refit(["x1", "x4"], frame), refit(["x1", "x2"], frame)
    [short] = forward.shortfalls
    assert (short.gap, short.excess_rss) == pytest.approx(
        (greedy.bic - best.bic, greedy.ssr / best.ssr - 1)
    )


def test_the_optimum_is_given_even_when_not_every_size_can_be_proven():
    frame = linear(0, rows=1000, width=35)
    whole = modelbuild.select("y ~ .", frame, method="best_subset")
    found = modelbuild.select("y ~ .", frame, method="best_subset", budget=5)
    assert (whole.all_sizes, found.all_sizes, found.terms) == (True, False, whole.terms)
    assert [s.terms for s in found.subsets] == [
        s.terms for s in whole.subsets[: len(found.terms) + 1]
    ]
    assert "did not stretch" in repr(found)
