"""Time modelbuild beside R in one run, and confirm that both choose the same terms.

Needs Rscript with leaps and data.table (Debian: r-base-core r-cran-leaps r-cran-data.table).
If abess is installed, it is timed on the wide table too.
"""

import argparse
import importlib.util
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import pandas as pd
import tables

import modelbuild

HERE = Path(__file__).parent
AMES = HERE.parent / "specs" / "data" / "ames.csv.gz"
INTERFACES = {"": "`regsubsets(y ~ ., d)`", "-matrix": "`regsubsets(x, y)`"}
WORKLOADS = ["mid", "wide", "tall", "ames", "subset40", "file"]


def best_of(repeats, work):
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - began)
    return min(times), result


def in_r(task, path, repeats):
    command = ["Rscript", HERE / "peers.R", task, path, str(repeats)]
    seconds, *terms = subprocess.run(command, capture_output=True, check=True).stdout.split()
    return float(seconds), {term.decode() for term in terms}


def show(work, ours, peer, theirs, agree):
    print(
        f"| {work} | {ours:.3f} | {peer} | {theirs:.3f} | {theirs / ours:.1f}× | {agree} |",
        flush=True,
    )


def same(terms, others):
    return "yes" if set(terms) == set(others) else "NO"


def selection(name, path):
    exhaustive = name.startswith("subset")
    method, task = ("best_subset", "exhaustive") if exhaustive else ("forward", "forward")
    frame, repeats = pd.read_csv(path), 20 if name == "mid" else 3
    ours, found = best_of(
        repeats, lambda: modelbuild.select("y ~ .", frame, method=method, criterion="bic")
    )
    for suffix, peer in list(INTERFACES.items())[: 1 if exhaustive else 2]:
        theirs, terms = in_r(task + suffix, path, 1 if exhaustive else repeats)
        show(f"`select`, {method}, {name}", ours, peer, theirs, same(found.terms, terms))
    if name == "wide" and importlib.util.find_spec("abess"):
        from abess import LinearRegression

        x, y = frame.drop(columns="y").to_numpy(), frame["y"].to_numpy()
        theirs, _ = best_of(repeats, lambda: LinearRegression(support_size=range(61)).fit(x, y))
        show(f"`select`, {method}, {name}", ours, "abess", theirs, "–")


def ames(folder):
    frame = pd.read_csv(AMES, keep_default_na=False)
    path = tables.write(folder / "ames.csv", [frame])
    ours, found = best_of(
        5, lambda: modelbuild.select("log(Sale_Price) ~ .", frame, criterion="bic")
    )
    theirs, terms = in_r("step", path, 1)
    show("`select`, stepwise, Ames", ours, "`step`", theirs, same(found.terms, terms))
    spec = {
        "response": "log(Sale_Price)",
        "candidates": ".",
        "searches": {"criterion": "bic"},
        "validate": {"folds": 10, "resamples": 200},
    }
    ours, audit = best_of(1, lambda: modelbuild.run(spec, frame))
    agree = same(audit.final.terms, terms)
    show("`run`, Ames, 10 folds and 200 resamples", ours, "three of `step`", 3 * theirs, agree)


def whole_command(path):
    spec = path.with_suffix(".yaml")
    search = "searches: {method: forward, criterion: bic}"
    spec.write_text(f"data: {path.name}\nresponse: y\ncandidates: [.]\n{search}\n")
    with tempfile.TemporaryDirectory() as output:
        command = [sys.executable, "-m", "modelbuild", "run", spec, "-o", output]
        ours, _ = best_of(3, lambda: subprocess.run(command, capture_output=True, check=True))
        found = modelbuild.load(output).final.terms
    # Both sides are whole processes here, start-up included.
    for suffix, peer in INTERFACES.items():
        theirs, (_, terms) = best_of(3, partial(in_r, f"file{suffix}", path, 1))
        show("`modelbuild run`, tall.csv", ours, f"`fread`, {peer}", theirs, same(found, terms))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the tables are, or are to be written")
    parser.add_argument("workloads", nargs="*", default=WORKLOADS, help="subset50 is also known")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    args.folder.mkdir(parents=True, exist_ok=True)
    print("| Work | Seconds | Peer | Seconds | Ratio | Same terms |\n|---|--:|---|--:|--:|---|")
    for name in args.workloads:
        if name == "ames":
            ames(args.folder)
            continue
        table = "tall" if name == "file" else name
        path = tables.write(
            args.folder / f"{table}.csv", tables.blocks(*tables.SHAPES[table], args.seed)
        )
        if name == "file":
            whole_command(path)
        else:
            selection(name, path)


if __name__ == "__main__":
    main()
