"""Declare a regression model search; get an audit trail of every model tried."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from modelbuild.errors import ModelbuildError

if TYPE_CHECKING:
    from modelbuild.api import load, run, select
    from modelbuild.results import Audit, Selection

__version__ = "0.1.0"
__all__ = ["Audit", "ModelbuildError", "Selection", "load", "run", "select"]


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that `modelbuild --help` does not wait for NumPy and pandas.
    if name in __all__:
        return getattr(import_module("modelbuild.api"), name)
    raise AttributeError(f"module 'modelbuild' has no attribute {name!r}")
