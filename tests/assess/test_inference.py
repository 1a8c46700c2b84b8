import numpy as np
import pytest
import statsmodels.formula.api as smf
from scipy import stats
from statsmodels.stats.outliers_influence import variance_inflation_factor

from tests.helpers import example, fit, from_r, linear, mixed, refit, refusal, search

WAGES = "log(wage) ~ education + experience + occupation + gender + education:gender"


def test_the_wage_model_has_the_figures_of_r():
    final, r = fit(WAGES, example("wages")).final, from_r()["wages"]
    assert (final.aic, final.bic) == pytest.approx((r["aic"], r["bic"]), rel=1e-11)
    assert [item.vif for item in final.vif] == pytest.approx(r["gvif"], rel=1e-9)
    assert [test.f for test in final.term_tests] == pytest.approx(r["type2"], rel=1e-9)
    for name in ("breusch_pagan", "breusch_godfrey", "reset", "shapiro_wilk"):
        test = getattr(final.diagnostics, name)
        assert [test.statistic, test.p] == pytest.approx(r[name], rel=1e-6)


def test_a_weighted_model_has_the_figures_of_r():
    final = fit("log(wage) ~ education + gender", example("wages"), weights="age").final
    assert {"aic": final.aic, "adj_r2": final.adj_r2} == pytest.approx(
        from_r()["weighted"], rel=1e-11
    )


@pytest.mark.parametrize(
    ("name", "errors"), [("hc3", "hc3"), ("hac", {"hac": 3}), ("cluster", {"cluster": "age"})]
)
def test_robust_errors_are_those_of_sandwich(name, errors):
    found = fit(WAGES, example("wages"), inference={"errors": errors}).final.coefficients
    np.testing.assert_allclose(found.se, from_r()["wages"][name], rtol=1e-9)


@pytest.mark.parametrize("kind", ["classical", "hc3", "hac", "cluster"])
def test_weighted_tests_and_intervals_match_statsmodels(kind):
    frame = mixed(1).assign(firm=np.arange(120) % 17)
    errors, options = {
        "classical": ("classical", {}),
        "hc3": ("hc3", {"cov_type": "HC3"}),
        "hac": ({"hac": 2}, {"cov_type": "HAC", "cov_kwds": {"maxlags": 2}}),
        "cluster": (
            {"cluster": "firm"},
            {"cov_type": "cluster", "cov_kwds": {"groups": frame.firm}},
        ),
    }[kind]
    expected = smf.wls("y ~ a + x + z", frame, weights=frame.w).fit(use_t=True, **options)
    hypotheses = [{"h0": "x = 2*z + 0.1", "alternative": "less"}, "a[T.q] = a[T.r], z = 0.5"]
    inference = {"errors": errors, "level": 0.9, "hypotheses": hypotheses}
    final = fit("y ~ a + x + z", frame, weights="w", inference=inference).final
    np.testing.assert_allclose(final.coefficients[["low", "high"]], expected.conf_int(0.1))
    np.testing.assert_allclose(final.coefficients.p, expected.pvalues)
    t, joint = expected.t_test("x = 2*z + 0.1"), expected.f_test(hypotheses[1])
    assert final.hypotheses[0].p == pytest.approx(stats.t.cdf(t.tvalue.item(), t.df_denom))
    assert (final.hypotheses[1].statistic, final.hypotheses[1].p) == pytest.approx(
        (joint.fvalue, joint.pvalue)
    )
    assert (final.robust_f or final.f) == pytest.approx(expected.fvalue)


def test_hypotheses_that_cannot_be_tested_say_why():
    frame = linear(0).assign(total=lambda d: d.x1 + d.x2)
    [absent] = search(frame, "x1 + x4", inference={"hypotheses": ["x4 = 0"]}).final.hypotheses
    assert (absent.p, absent.reason) == (None, "the final model has no coefficient for x4")
    stated = {"hypotheses": ["x1 = 0", "x1 = x2", "x3 = 0, 2*x3 = 0"]}
    lost, estimable, repeated = fit(
        "y ~ x1 + x2 + x3 + total", frame, inference=stated
    ).final.hypotheses
    plain = refit(["x1 + x2 + x3"], frame)
    assert "aliased" in lost.reason
    assert estimable.statistic == pytest.approx(plain.t_test("x1 = x2").tvalue.item())
    assert repeated.p == pytest.approx(plain.pvalues["x3"])
    assert "contradicts" in refusal(
        fit, "y ~ x1", frame, inference={"hypotheses": ["x1 = 0, x1 = 1"]}
    )


def test_vif_and_correlations():
    frame = mixed(0).assign(z=lambda d: d.z + d.x, x=lambda d: d.x + 10)
    final = fit("y ~ x + z + u + I(x**2)", frame).final
    whole, apart = (
        refit([terms], frame).model.exog for terms in ("x + z + u + I(x**2)", "x + z + u")
    )
    assert [v.vif for v in final.vif] == pytest.approx(
        [variance_inflation_factor(whole, j) for j in range(1, 5)]
    )
    assert final.vif[0].between == pytest.approx(variance_inflation_factor(apart, 1))
    assert (final.correlations.r[0][3], final.correlations.p[0][3]) == pytest.approx(
        tuple(stats.pearsonr(frame.y, frame.u))
    )


@pytest.mark.parametrize("weights", [None, "w"])
def test_unusual_rows_match_deleting_them(weights):
    frame = mixed(2)
    frame.loc[3, "x"] = np.nan  # rows keep the numbers that they have in the file
    final, kept = fit("y ~ x + a", frame, weights=weights).final, frame.dropna()
    whole = refit(["x + a"], kept, weights)
    for unusual in final.unusual:
        without = refit(["x + a"], kept.drop(index=unusual.row - 1), weights)
        shift = whole.model.wexog @ (whole.params - without.params)
        assert unusual.cooks_d == pytest.approx(shift @ shift / (4 * whole.mse_resid))
    without = refit(["x + a"], kept.drop(index=np.array(final.influence.rows) - 1), weights)
    np.testing.assert_allclose(final.influence.estimates, without.params[final.coefficients.name])
    leverage = np.sum(np.linalg.qr(whole.model.wexog)[0] ** 2, axis=1)
    assert final.diagnostics.press == pytest.approx(np.sum((whole.wresid / (1 - leverage)) ** 2))


def test_different_responses_are_compared_by_likelihood_and_never_f_tested():
    frame = example("wages")
    formulas = {
        "plain": "wage ~ education",
        "logged": "log(wage) ~ education + age",
        "root": "sqrt(wage) ~ 1",
    }
    audit = fit("", frame, formulas=formulas)
    plain, logged, root = audit.formulas
    assert (audit.comparisons, audit.final.source) == ([], "plain")
    model = refit(["education + age"], frame, response="log(wage)")
    density = stats.lognorm.logpdf(
        frame.wage, np.sqrt(model.ssr / len(frame)), scale=np.exp(model.fittedvalues)
    )
    assert logged.common_aic == pytest.approx(-2 * density.sum() + 2 * 4)
    assert plain.common_aic == pytest.approx(plain.aic)
    assert root.common_aic == pytest.approx(root.aic + 2 * np.log(2 * np.sqrt(frame.wage)).sum())


def test_nesting_is_judged_by_column_space_and_uncentred_r2_never_wins():
    frame = mixed(0).assign(y=lambda d: d.y + 50, x=lambda d: d.x + 9)
    formulas = {
        "parallel": "y ~ a + x",
        "separate": "y ~ a + a:x",
        "origin": "y ~ 0 + x",
        "other": "y ~ z",
    }
    audit = fit("", frame, formulas=formulas)
    tests = {(c.small, c.large): c.f for c in audit.comparisons}
    assert set(tests) == {("parallel", "separate"), ("origin", "parallel"), ("origin", "separate")}
    expected = refit(["a + a:x"], frame).compare_f_test(refit(["a + x"], frame))[0]
    assert tests["parallel", "separate"] == pytest.approx(expected)
    assert audit.formulas[2].r2 == pytest.approx(refit(["0 + x"], frame).rsquared)
    assert audit.final.source == "separate"


@pytest.mark.parametrize(
    ("formula", "name", "sentence"),
    [
        ("line ~ x", "x", "With x one unit higher, line is 3 higher."),
        ("log(grows) ~ x", "x", "With x one unit higher, grows is 50% higher."),
        ("log10(square) ~ log2(w)", "log2(w)", "With w 10% higher, square is 21% higher."),
        ("lines ~ x*b", "x", "With x one unit higher, lines is 2 higher, where b = t."),
        ("lines ~ x*b", "b[T.v]", "For b = v against t, lines is 4 lower, where x = 0."),
        ("lines ~ x*b", "x:b[T.v]", "The slope of lines on x is 5 higher for b = v against t."),
        ("lines ~ b + b:x", "b[v]:x", "With x one unit higher, lines is 7 higher for b = v."),
        ("hill ~ x + I(x**2)", "I(x**2)", "falls by 2 a unit; the curve peaks at x = 1."),
        ("y ~ bs(x, df=4)", "bs(x, df=4)[1]", "read the effect plot"),
    ],
)
def test_sentences_read_coefficients_in_the_datas_units(formula, name, sentence):
    d = mixed(0)
    d = d.assign(
        grows=1.5**d.x,
        square=d.w**2,
        hill=-((d.x - 1) ** 2),
        lines=2 * d.x + (d.b == "v") * (5 * d.x - 4),
    )
    final = fit(formula, d.assign(line=2 + 3 * d.x)).final
    assert sentence in final.readings[list(final.coefficients.name).index(name)]


def test_hypotheses_tell_alike_names_apart():
    names = {"x1": "a b", "x2": "ab", "x3": "1", "x4": "Intercept"}
    stated = {"hypotheses": ["ab = 0", "a b = 1", "`1` = 0", "Intercept = 0"]}
    found = fit("y ~ .", linear(0).rename(columns=names), inference=stated).final.hypotheses
    model = refit(list(names), linear(0))
    expected = [
        model.t_test(h).tvalue.item() for h in ("x2 = 0", "x1 = 1", "x3 = 0", "Intercept = 0")
    ]
    assert [h.statistic for h in found] == pytest.approx(expected)
    assert "finite" in refusal(fit, "y ~ x1", linear(0), inference={"hypotheses": ["x1/0 = 1"]})


def test_an_error_that_clusters_cannot_measure_is_undefined():
    found = fit("y ~ c", mixed(0), inference={"errors": {"cluster": "c"}}).final.coefficients
    assert found[["se", "p", "low"]].isna().all(axis=None)


def test_sentences_state_the_conditions_of_a_model_without_hierarchy():
    def sentence(formula, name):
        final = fit(formula, mixed(0)).final
        return final.readings[list(final.coefficients.name).index(name)]

    assert sentence("y ~ c:b", "b[T.v]").endswith("where c = k.")
    assert sentence("y ~ x:c + x:b", "x:c[l]").endswith("for c = l, where b = t.")
