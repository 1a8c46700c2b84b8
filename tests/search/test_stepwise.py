import numpy as np
import pandas as pd
import pytest

import modelbuild
from modelbuild.audit.trail import after
from tests.helpers import decision, example, from_r, linear, mixed, refit, refusal, search

TERMS = ["x", "z", "u", "a", "b", "c", "x:a", "a:b", "x:z", "z:b", "x:a:b", "b:c", "I(x**2)"]
METHODS, CRITERIA = ["forward", "backward", "stepwise"], ["f", "adj_r2", "aic", "aicc", "bic", "cp"]


def path(found):
    return [f"{step.action} {step.term}" for step in found.steps[:-1]]


def reasons(step):
    return {skip.term: skip.reason for skip in step.skipped}


@pytest.mark.parametrize("seed", range(36))
def test_every_trial_equals_a_fresh_patsy_and_statsmodels_fit(seed):
    random, frame = np.random.default_rng(seed), mixed(seed)
    terms = list(random.choice(TERMS, 6, replace=False))
    weights = "w" if random.random() < 0.5 else None
    found = modelbuild.select(
        f"y ~ {' + '.join(terms)}",
        frame,
        weights=weights,
        method=METHODS[seed % 3],
        criterion=CRITERIA[seed // 3 % 6],
        hierarchy=["strict", "none"][seed // 18],
    )
    assert len(found.trials)
    variance = refit(terms, frame, weights).mse_resid
    for step, model in zip(found.steps, found.models(), strict=True):
        now = refit(model, frame, weights)
        for trial in step.trials:
            other = refit(after(model, trial), frame, weights)
            small, large = (now, other) if trial.action == "add" else (other, now)
            assert trial.df == small.df_resid - large.df_resid
            assert trial.adj_r2 == pytest.approx(other.rsquared_adj, abs=1e-10)
            k, aic = len(other.params) + 1, other.aic + 2  # R counts the variance too
            scores = {
                "f": None,
                "adj_r2": other.rsquared_adj,
                "aic": aic,
                "aicc": aic + 2 * k * (k + 1) / (len(frame) - k - 1),
                "bic": other.bic + np.log(len(frame)),
                "cp": other.ssr / variance - len(frame) + 2 * (k - 1),
            }
            assert trial.score == pytest.approx(scores[found.criterion], abs=1e-8)
            if trial.df:
                assert (trial.f, trial.p) == pytest.approx(
                    large.compare_f_test(small)[:2], rel=1e-7
                )


def test_cement_follows_the_published_path():
    found = modelbuild.select("y ~ .", example("cement"), enter=0.15, remove=0.15)
    assert path(found) == ["add x4", "add x1", "add x2", "remove x4"]
    assert [round(step.f, 2) for step in found.steps[:-1]] == [22.80, 108.22, 5.03, 1.86]
    assert "x4 left: F = 1.86 on 1 and 9 df, p = 0.205, above 0.15." in repr(found)


def test_ames_follows_the_path_of_r():
    found = modelbuild.select("log(Sale_Price) ~ .", example("ames"), criterion="bic")
    signs = {"add": "+", "remove": "-"}
    assert [f"{signs[s.action]} {s.term}" for s in found.steps[:-1]] == from_r()["ames"]["path"]
    assert found.fit.bic == pytest.approx(from_r()["ames"]["bic"], rel=1e-11)


def test_p_values_below_the_smallest_float_keep_their_order():
    frame = linear(0, rows=5000, slopes=(10, 11, 0))
    frame["g"] = pd.cut(frame.x2, 3).astype(str)
    found = modelbuild.select("y ~ g + x1 + x2", frame)
    assert [trial.p for trial in found.steps[0].trials] == [0, 0, 0]
    assert path(found)[:2] == ["add x2", "add x1"]


def test_ties_go_to_the_first_listed_and_aliases_name_what_spans_them():
    frame = linear(0).assign(copy=lambda d: 3 * d.x1, total=lambda d: d.x1 + d.x2, flat=7.0)
    found = modelbuild.select("y ~ copy + x1 + x2 + total + flat", frame, method="forward")
    assert set(found.terms) == {"copy", "x2"}
    assert "x1" in next(step for step in found.steps if step.term == "copy").ties
    assert reasons(found.steps[-1]) == {
        "x1": "aliased: adds nothing beyond copy",
        "total": "aliased: adds nothing beyond copy and x2",
        "flat": "it has only one value or level in the rows used",
    }
    backward = modelbuild.select("y ~ x1 + x2 + copy + total", frame, method="backward")
    assert path(backward) == ["remove total", "remove copy"]


def test_each_way_to_stop():
    frame = linear(0)
    assert modelbuild.select("y ~ x3 + x4", frame).stop == "nothing qualifies"
    assert modelbuild.select("y ~ .", frame, max_terms=1).stop == "max_terms"
    exact = modelbuild.select("y ~ .", frame.assign(y=frame.x1 - 2 * frame.x3), criterion="aic")
    assert (exact.stop, set(exact.terms), exact.fit.aic) == ("exact fit", {"x1", "x3"}, None)
    short = modelbuild.select("y ~ .", linear(0, rows=5, width=9), method="forward", enter=1)
    assert (short.stop, short.fit.df_resid) == ("no degrees of freedom left", 1)


def test_max_terms_forces_a_backward_search_down():
    found = modelbuild.select("y ~ .", linear(0, slopes=(3, 2, 1)), method="backward", max_terms=1)
    assert (found.terms, found.stop, found.steps[-2].cause) == (["x1"], "max_terms", "max_terms")


@pytest.mark.parametrize(
    ("keys", "words"),
    [({"method": "backward"}, "forward or stepwise"), ({"criterion": "cp"}, "Cp")],
)
def test_too_few_rows_for_the_full_model_is_refused(keys, words):
    assert words in refusal(modelbuild.select, "y ~ .", linear(0, rows=8, width=9), **keys)


def test_hierarchy_holds_at_every_step():
    found = modelbuild.select("y ~ x*a*b + I(x**2) + I(x**3)", mixed(0), enter=0.5, remove=0.6)
    needs = {"x:a": {"x", "a"}, "I(x**2)": {"x"}, "I(x**3)": {"I(x**2)"}, "x:a:b": {"a:b", "x:b"}}
    for model in found.models():
        assert all(parents <= set(model) for term, parents in needs.items() if term in model)
    assert reasons(found.steps[0])["x:a"] == "hierarchy: needs x and a first"


def test_keeping_a_term_keeps_its_parents_and_excluding_one_excludes_its_children():
    decisions = [decision(keep="u:c"), decision(exclude="a")]
    audit = search(mixed(0), ["x*a", "u*c"], decisions=decisions)
    assert set(audit.final.terms) == {"x", "u", "c", "u:c"}
    assert {c.term for c in audit.candidates if c.excluded} == {"a", "x:a"}


def test_a_search_can_start_from_a_formula():
    audit = search(linear(0), formulas={"guess": "y ~ x3 + x1"}, searches={"start": "guess"})
    assert path(audit.searches[0]) == ["remove x3", "add x2"]


@pytest.mark.parametrize("method", [*METHODS, "best_subset"])
def test_one_of_ends_with_the_right_form_and_never_holds_two(method):
    random = np.random.default_rng(0)
    x = random.uniform(0.1, 10, 200)
    frame = pd.DataFrame({"x": x, "y": np.log(x) + random.normal(0, 0.1, 200)})
    forms = ["x + I(x**2)", "sqrt(x)", "log(x)"]
    [found] = search(frame, [{"one_of": forms}], searches=method).searches
    assert found.terms == ["log(x)"]
    allowed = [set(), {"x"}, {"x", "I(x**2)"}, {"sqrt(x)"}, {"log(x)"}]
    for step, model in zip(found.steps, found.models(), strict=True):
        assert all(set(after(model, trial)) in allowed for trial in step.trials)
    if method == "backward":
        assert path(found) == ["swap log(x)"]
        assert found.steps[0].score == pytest.approx(refit(["log(x)"], frame).bic + np.log(200))


@pytest.mark.parametrize("seed", range(5))
def test_the_stated_thresholds_are_exactly_those_that_keep_the_path(seed):
    frame = linear(seed, rows=40, width=8, slopes=(0.5, 0.4, 0.3, 0.2))
    for method, key in (("forward", "enter"), ("backward", "remove")):
        found = modelbuild.select("y ~ .", frame, method=method, **{key: 0.1})
        low, high = getattr(found, f"{key}_range")
        for level, same in (
            (low * 1.001, 1),
            (high * 0.999, 1),
            (low * 0.999, 0),
            (high * 1.001, 0),
        ):
            if 0 < level <= 1:
                other = modelbuild.select("y ~ .", frame, method=method, **{key: level})
                assert (path(other) == path(found)) == same


def test_the_runner_up_and_its_margin():
    step = modelbuild.select("y ~ .", example("cement")).steps[0]
    assert step.trials[step.runner_up].term == "x2"
    assert step.margin == pytest.approx(np.log10(step.trials[1].p / step.p))


def test_a_u_shape_that_hierarchy_hides_is_found_and_the_advice_works():
    frame = linear(1, slopes=(1,))
    frame = pd.concat([frame, frame.assign(x2=-frame.x2)]).eval("y = y + x2**2")
    audit = search(frame, ["x1 + x2 + I(x2**2)"])
    [hidden] = audit.searches[0].hidden
    large = refit(["x1", "x2", "I(x2**2)"], frame)
    assert hidden.f == pytest.approx(large.compare_f_test(refit(["x1"], frame))[0])
    assert any("'keep: I(x2**2)'" in finding.advice for finding in audit.findings)
    mended = search(frame, ["x1 + x2 + I(x2**2)"], searches={"start": "full"})
    assert "I(x2**2)" in mended.final.terms


def test_a_formula_called_full_does_not_become_the_start():
    keys = {"formulas": {"full": "y ~ x3"}}
    assert search(linear(0), searches="backward", **keys).final.terms == ["x1", "x2"]
    assert "Rename the formula" in refusal(search, linear(0), searches={"start": "full"}, **keys)


def test_select_warns_when_gaps_cost_many_rows():
    frame = linear(0).assign(x4=lambda d: d.x4.mask(d.index >= 50))
    with pytest.warns(UserWarning, match="only 50 of 200 rows used: 'x4' is missing in 150"):
        assert "50 of 200 rows" in repr(modelbuild.select("y ~ .", frame))


def test_a_full_start_takes_the_first_form_even_inside_a_later_one():
    audit = search(mixed(0), [{"one_of": ["x", "x + I(x**2)"]}], searches="backward")
    assert audit.searches[0].start.terms == ["x"]
    assert "overlap" in refusal(search, mixed(0), [{"one_of": ["x + z", "z + u", "x + u"]}])


def test_what_a_backward_start_could_not_hold_is_explained_and_tested():
    audit = search(
        mixed(0, rows=400), ["a", {"one_of": ["exp(x)", "x"]}, "x:a"], searches="backward"
    )
    assert "x" in audit.final.terms
    assert "not in the starting model" in audit.why("x:a")
    assert audit.searches[0].hidden[0].p_corrected < 1e-6
