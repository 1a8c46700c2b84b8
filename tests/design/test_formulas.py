import numpy as np
import pandas as pd
import pytest

import modelbuild
from tests.helpers import decision, example, fit, from_r, linear, mixed, refit, refusal, search


@pytest.mark.parametrize(
    "right",
    [
        "x * a + c",
        "x:a + b:c",
        "a/x",
        "0 + a + x",
        "(x + z + c)**2 - x:z",
        "C(c, Treatment('m')) * x",
        "C(c, Sum) + C(a, Helmert)",
        "C(c, Poly) + C(a, Diff)",
        "C(a, levels=['r', 'q', 'p'])",
        "bs(x, df=5) + bs(z, knots=[0, 1], degree=2)",
        "cr(x, df=4, constraints='center') + cc(z, df=4, constraints='center')",
        "center(x):standardize(z) + log(w)",
        "I(x > 0) * z",
    ],
)
def test_coefficients_have_patsys_names_and_values(right):
    frame = mixed(0)
    expected, found = refit([right], frame), fit(f"y ~ {right}", frame).final.coefficients
    found.index = found.name.str.replace(" ", "")
    names = expected.params.index.str.replace(" ", "")
    assert set(found.index) == set(names)
    np.testing.assert_allclose(found.estimate[names], expected.params, rtol=1e-8)
    np.testing.assert_allclose(found.se[names], expected.bse, rtol=1e-8)


def test_poly_bs_and_ns_are_those_of_r_on_new_rows_too():
    audit = fit(
        "wage ~ poly(education, 2) + bs(experience, df=5) + ns(age, df=3)", example("wages")
    )
    expected = from_r()["curved"]
    assert audit.final.rss == pytest.approx(expected["rss"], rel=1e-10)
    np.testing.assert_allclose(audit.final.coefficients.estimate[1:3], expected["poly"], rtol=1e-8)
    new = pd.DataFrame({"education": [9, 16], "experience": [3, 30], "age": [20, 50]})
    found = audit.predict(new)[["fit", "pred_low", "pred_high"]]
    np.testing.assert_allclose(found, expected["predicted"], rtol=1e-8)


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ("I(2*n^2)", lambda d: 2 * d.n.astype(float) ** 2),
        ("I(n**3)", lambda d: d.n.astype(float) ** 3),
        ("I((x > 0) + (z > 0))", lambda d: (d.x > 0) * 1 + (d.z > 0)),
        ("I(-x^2)", lambda d: -(d.x**2)),
        ("np.log10(w)", lambda d: np.log10(d.w)),
        ("I(x * (a %in% c('p', 'q')))", lambda d: d.x * d.a.isin(["p", "q"])),
    ],
)
def test_arithmetic_is_in_floats_with_the_usual_precedence(written, value):
    frame = mixed(0).assign(n=np.arange(120) * 100_000)
    expected = refit(["v"], frame.assign(v=value(frame) / value(frame).std()))
    assert fit(f"y ~ {written}", frame).final.rss == pytest.approx(expected.ssr)


@pytest.mark.parametrize(
    "name",
    ["C", "I", "Q", "log", "class", "2020", "m²", "Solar.R", "a b", "a:b", "it's", "x-1", "50%"],
)
def test_any_column_name_works(name):
    frame = linear(0).rename(columns={"x1": name})
    expected = refit(["x1", "I(x1**2)", "x2"], linear(0)).ssr
    assert name in search(frame, [name, "x2"]).final.terms
    assert name in search(frame).final.terms
    audit = fit(f'y ~ `{name}` + I(Q("{name}")**2) + x2', frame)
    assert audit.final.rss == pytest.approx(expected)
    assert np.sum((audit.predict(frame).fit - frame.y) ** 2) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("written", "words"),
    [
        ("x**2", "I(x**2) or poly(x, 2)"),
        ("x*x", "I(x**2)"),
        ("x/z", "I(x/z)"),
        ("x - z", "I(a - z)"),
        ("2*x", "I(2*x)"),
        ("log(a)", "text, not numbers"),
        ("log(x)", "log(x) is not a finite number in rows"),
        ("C(a, Treatment('s'))", "no level 's'"),
        ("C(a, Treatment(0))", "no level '0'"),
        ("I(a == 'pp')", "Did you mean 'p'?"),
        ("lgo(x)", "Did you mean 'log'?"),
        ("log(y)", "response"),
        ("x + (1 | a)", "Random effects"),
        ("poly(x, 500)", "limit"),
        ("bs(x, df=10000)", "limit"),
        ("I(9**9**9 * x)", "not a finite number"),
        ("(" * 200 + "x" + ")" * 200, "limit"),
    ],
)
def test_what_patsy_would_misread_is_refused_with_a_remedy(written, words):
    assert words in refusal(search, mixed(0), [written])


@pytest.mark.parametrize(
    "written",
    [
        "I(__import__('os').mkdir('ran'))",
        "I(x.cumsum())",
        "np.log(x, z)",
        "I(open('ran', 'w'))",
        "I([v for v in x])",
        "I((lambda: x)())",
        "I(x.__class__)",
        "C(a, __import__('os').mkdir('ran'))",
    ],
)
def test_a_formula_cannot_run_python(written, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert refusal(search, mixed(0), [written])
    assert not list(tmp_path.iterdir())


def test_thousands_of_terms_work_and_millions_are_refused():
    frame = linear(0, rows=50, width=700)
    listed = " + ".join(frame.columns[:-1])
    assert len(modelbuild.select(f"y ~ {listed}", frame, max_terms=1).steps[0].trials) == 700
    assert "limit of 10,000 terms" in refusal(search, frame, ["(.)**4"])


def test_rows_are_fixed_before_levels_and_knots_are_learned():
    frame = mixed(0)
    frame.loc[frame.c == "k", "z"] = np.nan
    kept = frame.dropna().query("x < 1.5")
    audit = fit(
        "y ~ c + center(z) + bs(x, df=4)", frame, decisions=[decision(drop_rows="x >= 1.5")]
    )
    expected = refit(["c", "center(z)", "bs(x, df=4)"], kept)
    np.testing.assert_allclose(
        audit.final.coefficients.estimate[expected.params.index], expected.params
    )


PIECES = [
    *"x z a c y w . 0 1 2 -1 0.5 1e999 + - * / : ** ^ ~ ( ) ( ) [ ] ,".split(),
    *"= == > & | ! ` ' %in% and not".split(),
    *"I( C( Q( log( exp( abs( poly( bs( cr( cc( ns( te(".split(),
    *"center( relevel( row() Treatment( Sum".split(),
    *["df=3", "knots=", "degree=0", "'p'", "True", "levels=", "\0", "é"],
]


def random_expression(random, depth):
    if not depth:
        return random.choice(["x", "z", "a", "c", "w", "1", "0", "'p'", "2", ".", "True", "[1, 2]"])
    a, b = (random_expression(random, random.integers(depth)) for _ in range(2))
    function = random.choice("I C log exp center poly bs cr cc ns te relevel standardize".split())
    operator = random.choice("+ - * / : ** > == in and %".split())
    return random.choice(
        [f"{function}({a})", f"{function}({a}, {b})", f"{a} {operator} {b}", f"({a})"]
    )


@pytest.mark.parametrize("seed", range(4))
def test_any_text_as_a_formula_gives_a_result_or_our_error(seed):
    random, frame, outcomes = np.random.default_rng(seed), mixed(0, rows=40), set()
    for i in range(150):
        text = random_expression(random, 4) if i % 3 else " ".join(random.choice(PIECES, i % 7 + 1))
        try:
            if i % 5:
                fit(f"y ~ {text}", frame).predict(frame)
            else:
                fit("y ~ x", frame, decisions=[decision(drop_rows=str(text))])
            outcomes.add("result")
        except modelbuild.ModelbuildError:
            outcomes.add("error")
    assert outcomes == {"result", "error"}
