"""Typed columns kept between passes, so that a file is parsed once: in memory, then on disk."""

import tempfile
import threading
import weakref
from collections.abc import Callable
from functools import cached_property, partial
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from modelbuild.files import explained

MEMORY_BYTES = 2**27


class Spool:
    def __init__(self, memory: float) -> None:
        self._room = memory
        self._lock = threading.Lock()

    @cached_property
    def _file(self) -> IO[bytes]:
        file = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115  # closed with the spool
        weakref.finalize(self, file.close)
        return file

    def keep(self, array: NDArray[Any]) -> Callable[[], NDArray[Any]]:
        """Store an array; calling the result gives it back."""
        with self._lock:
            self._room -= array.nbytes
            if self._room >= 0:
                return lambda: array
            hint = "Free some space there, or point TMPDIR at a disk with more."
            with explained(tempfile.gettempdir(), "hold the data in a temporary file", hint):
                offset = self._file.seek(0, 2)
                unwritten = np.ascontiguousarray(array).data.cast("B")
                while unwritten:
                    unwritten = unwritten[self._file.write(unwritten) :]
        return partial(self._fetch, offset, array.dtype, len(array))

    def _fetch(self, offset: int, dtype: np.dtype[Any], length: int) -> NDArray[Any]:
        with self._lock:
            self._file.seek(offset)
            return np.frombuffer(self._file.read(length * dtype.itemsize), dtype)
