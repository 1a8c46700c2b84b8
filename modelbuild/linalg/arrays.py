"""The array types and small operations used throughout the engine."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Indices = NDArray[np.integer[Any]]
Mask = NDArray[np.bool_]


def column_squares(matrix: Floats) -> Floats:
    squares: Floats = np.einsum("ij,ij->j", matrix, matrix)
    return squares


def r_factor(matrices: Floats) -> Floats:
    """R of the QR factorisation of a matrix, or of each in a stack."""
    return np.asarray(np.linalg.qr(matrices, "r"))
