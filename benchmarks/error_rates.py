"""How often each p-value and each finding cries wolf, by simulation on data with nothing in it."""

import argparse
from collections import Counter

import numpy as np
import pandas as pd

import modelbuild


def noise(seed, rows, width):
    values = np.random.default_rng([seed, 1]).normal(size=(rows, width + 1))
    return pd.DataFrame(values, columns=["y", *(f"x{j}" for j in range(width))])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1000)
    runs = parser.parse_args().runs
    p_values = {"overall F": [], "coefficients": [], "search-wide": [], "holdout": []}
    findings = Counter()
    for seed in range(runs):
        validate = {"folds": 0, "permutations": 19, "holdout": 0.3, "seed": seed}
        spec = {"response": "y", "candidates": ".", "validate": validate}
        audit = modelbuild.run(spec, noise(seed, 200, 30))
        p_values["overall F"].append(audit.final.p if audit.final.terms else 1)
        p_values["coefficients"] += list(audit.final.coefficients.p[1:])
        p_values["search-wide"].append(audit.validation.noise.p)
        p_values["holdout"] += [c.p for c in audit.validation.holdout.coefficients[1:]]
        clean = noise(seed, 200, 3).eval("y = y + x0 + x1 + x2")
        audit = modelbuild.run({"formulas": {"f": "y ~ ."}, "validate": {"folds": 0}}, clean)
        findings.update({finding.topic for finding in audit.findings})
    for name, values in p_values.items():
        print(f"{name}: {np.mean(np.array(values) <= 0.05):.1%} of {len(values):,} reject at 5%")
    for topic, count in sorted(findings.items()):
        print(f"{topic}: a finding in {count / runs:.1%} of clean data sets")


if __name__ == "__main__":
    main()
