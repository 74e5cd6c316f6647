"""Columns of text that wait on disk, so that a large corpus costs little memory."""

import tempfile
import weakref
from array import array
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import IO

import numpy as np

from sigmagraph.data.io.rows import Cell
from sigmagraph.data.text.normalisation import trimmed

_BETWEEN = b"\xff"  # a cell's texts. No UTF-8 has this byte.


class TextFile:
    """Cells in a temporary file."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(1 << 20)  # noqa: SIM115
        self._ends = array("q", [0])
        weakref.finalize(self, _discard, self._file)

    def append(self, cell: Cell) -> None:
        """Add a cell, with its texts trimmed."""
        texts = filter(None, map(trimmed, [cell] if isinstance(cell, str) else cell))
        written = self._file.write(_BETWEEN.join(map(str.encode, texts)))
        self._ends.append(self._ends[-1] + written)

    def texts(self) -> "Texts":
        """Everything appended. Nothing more can be appended afterwards."""
        return Texts(self, np.arange(len(self._ends) - 1, dtype=np.int32))

    def sizes(self) -> np.ndarray:
        """[cells]: the length of each in bytes."""
        return np.diff(np.frombuffer(self._ends, np.int64))

    def read(self, row: int) -> list[str]:
        """The texts of one cell."""
        self._file.seek(self._ends[row])
        cell = self._file.read(self._ends[row + 1] - self._ends[row])
        return list(map(bytes.decode, cell.split(_BETWEEN)))


def _discard(file: IO[bytes]) -> None:
    with suppress(OSError):  # closing flushes, which a full disk refuses once more
        file.close()


@dataclass(frozen=True)
class Texts:
    """A column of a corpus: some cells of a `TextFile`. An empty cell reads as the empty text."""

    file: TextFile
    rows: np.ndarray

    @classmethod
    def of(cls, cells: Iterable[Cell]) -> "Texts":
        """A column of these cells."""
        file = TextFile()
        for cell in cells:
            file.append(cell)
        return file.texts()

    def __len__(self) -> int:
        return len(self.rows)

    def __iter__(self) -> Iterator[str]:
        """The first text of each cell."""
        return (cell[0] for cell in self.cells())

    def cells(self) -> Iterator[list[str]]:
        """The texts of each cell: all its right answers."""
        return map(self.file.read, self.rows)

    def filled(self) -> np.ndarray:
        """[rows]: whether each has text."""
        return self.file.sizes()[self.rows] > 0

    def take(self, rows: np.ndarray) -> "Texts":
        """The column of these rows."""
        return Texts(self.file, self.rows[rows])
