"""Synthetic tables for the benchmarks."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv

# rows, predictors, and how many of them have an effect
SHAPES = {
    "mid": (10_000, 100, 20),
    "wide": (10_000, 1_000, 30),
    "tall": (1_000_000, 50, 15),
    "subset40": (1_000, 40, 10),
    "subset50": (1_000, 50, 10),
}
_ROWS_AT_ONCE = 250_000


def blocks(rows, width, active, seed):
    """Predictors are AR(1) with correlation 0.5; y is a sparse sum plus noise of SD 2."""
    random = np.random.default_rng([seed, width])
    slopes = np.zeros(width)
    slopes[:active] = random.uniform(0.1, 1, active) * random.choice([-1, 1], active)
    random.shuffle(slopes)
    positions = np.arange(width)
    mixing = np.linalg.cholesky(0.5 ** np.abs(positions[:, None] - positions)).T
    for start in range(0, rows, _ROWS_AT_ONCE):
        x = random.normal(size=(min(_ROWS_AT_ONCE, rows - start), width)) @ mixing
        y = x @ slopes + random.normal(0, 2, len(x))
        names = [*(f"x{j}" for j in positions + 1), "y"]
        yield pd.DataFrame(np.column_stack([x, y]).round(5), columns=names)


def frame(rows, width, active, seed):
    return pd.concat(blocks(rows, width, active, seed), ignore_index=True)


def write(path: Path, frames) -> Path:
    """A file that is already there is kept, so a folder of your own tables can stand in."""
    if not path.exists():
        with path.open("wb") as file:
            for i, block in enumerate(frames):
                table = pa.Table.from_pandas(block, preserve_index=False)
                csv.write_csv(table, file, csv.WriteOptions(include_header=i == 0))
    return path
