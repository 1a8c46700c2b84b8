import json

import numpy as np
import pytest

import modelbuild
from tests.helpers import SPECS, linear, mixed, refusal

HEAD = "data: d.csv\nresponse: y\n"


@pytest.fixture
def run(tmp_path):
    linear(0).rename(columns={"x4": "no"}).to_csv(tmp_path / "d.csv", index=False)

    def call(text, encoding="utf-8"):
        (tmp_path / "s.yaml").write_bytes(text.encode(encoding))
        return modelbuild.run(tmp_path / "s.yaml")

    return call


def test_yaml_does_not_retype_or_split_what_was_written(run):
    audit = run(f"{HEAD}candidates: [no, poly(x1, 2)]\nsearches: {{enter: 1e-3, max_terms: 010}}")
    assert [c.term for c in audit.candidates] == ["no", "poly(x1, 2)"]
    assert (audit.searches[0].enter, audit.searches[0].max_terms) == (0.001, 10)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_spec_saved_on_windows(run, encoding):
    text = f"title: Lønn på Åsen\n{HEAD}candidates:\n  - x1\n".replace("\n", "\r\n")
    assert run(text, encoding).title == "Lønn på Åsen"


def test_all_errors_come_at_once_with_lines_underlining_and_suggestions(run):
    text = f"{HEAD}candidates:\n  - x1 + log(x22) + x3**2\n  - xx3\nsearches:\n  - metod: forward\n"
    message = refusal(run, text + "checks: {max_vif: many}\ndecisions:\n  - keep: x1\n")
    for words in (
        "line 4: the data has no column 'x22'\n",
        "      - x1 + log(x22) + x3**2\n                 ^^^\n",
        "Did you mean 'x2'?",
        "line 5",
        "line 7: unknown key 'metod'",
        "Did you mean 'method'?",
        "line 8: max_vif must be a number",
        "line 10: 'reason' is missing",
    ):
        assert words in message


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("candidates: [x1]\ncandidates: [x2]", "given twice, first on line 3"),
        ("candidates:\n  - x1\n    - x2", "line 5: '- x2' is indented too far"),
        ("candidates:\n  - x1: x2", "leave out the space: x1:x2"),
        ("candidates: !!python/object/apply:os.getcwd []", "tags are not allowed"),
        ("candidates: [x1]\nsearches: {enter: 0.2}", "enter (0.2) is above remove (0.1)"),
        ("candidates: [x1]\nsearches: {direction: both}", "Did you mean 'method'?"),
        ("candidates: [x1]\nsearches: {start: none}", "there is no start 'none'"),
        ("candidates: [x1]\nsearches: [{name: a}, {name: a}]", "also called 'a'"),
        ("candidates: [x1]\nchecks: {signs: {x9: positive}}", "no column 'x9'"),
        ("candidates: [x1]\nchecks: {signs: {x2: positive}}", "not a term"),
        ("candidates:\n  - x1\n  - log(x2)", "line 5: log(x2) is not a finite number"),
        ("candidates: [x1]\nweights: x2", "line 4: the weight is not positive"),
        ("candidates: [x1]\nvalidate: {folds: 1}", "between 2"),
        ("candidates: [x1]\ninference: {hypotheses: [x9 = 0]}", "cannot read the hypothesis"),
        ("", "no model to fit"),
        ("candidates: " + "[" * 50_000, "limit"),
        ("#" * 600_000, "size limit"),
        (
            "a0: &a0 [x]\n"
            + "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i},' * 9}]\n" for i in range(12)),
            "limit",
        ),
    ],
    ids=range(18),
)
def test_faults_name_their_cause(run, text, words):
    assert words in refusal(run, HEAD + text)


def test_a_missing_data_file_suggests_its_neighbour(run):
    assert "Did you mean 'd.csv'?" in refusal(run, "data: dd.csv\nresponse: y\ncandidates: [x1]")


@pytest.mark.parametrize("seed", range(3))
def test_any_text_as_a_spec_gives_a_result_or_our_error(seed, run, tmp_path):
    mixed(0, rows=30).to_csv(tmp_path / "m.csv", index=False)
    lines = """data: {path: m.csv, missing: [-9], types: {c: category}}
response: y
weights: w
formulas: {f: y ~ x * a}
candidates:
  - x + z
  - one_of: [u, abs(u)]
searches:
  - {name: s, method: backward, criterion: bic, max_terms: 2, start: f}
  - best_subset
decisions:
  - {keep: x, reason: r, date: 2027-01-04}
  - {drop_rows: z > 2, reason: r}
inference: {level: 0.9, errors: {cluster: c}, hypotheses: [x = 1]}
validate: {folds: 2, resamples: 2, permutations: 2, holdout: 0.2, seed: 1}
checks: {max_vif: 5, signs: {x: positive}}""".split(" ")
    junk = [
        *"- : ? [ ] { } , & * ! | > ' \" % @ ~ <<: --- 0 -1 1e999 x [] {} null 1, 0} x, .".split(),
        "\n",
        "\t",
        "\0",
        "",
    ]
    random, outcomes = np.random.default_rng(seed), set()
    for _ in range(150):
        words = list(lines)
        words[random.integers(len(words))] = junk[random.integers(len(junk))]
        try:
            run(" ".join(words))
            outcomes.add("result")
        except modelbuild.ModelbuildError:
            outcomes.add("error")
    assert outcomes == {"result", "error"}


def test_the_schema_accepts_the_examples_and_refuses_an_unknown_key(cli):
    import jsonschema
    import yaml

    schema = json.loads(cli("schema").out)
    for path in SPECS.glob("*.yaml"):
        jsonschema.validate(
            json.loads(json.dumps(yaml.safe_load(path.read_text()), default=str)), schema
        )
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"data": "d.csv", "respons": "y"}, schema)
