"""Pronouncing dictionaries as CMUdict, Kaldi and the Montreal Forced Aligner write them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from sigmagraph.data.io.formats import delimited
from sigmagraph.data.io.formats.delimited import Delimited
from sigmagraph.data.io.grid import ReaderOptions, Record
from sigmagraph.data.io.lines import read_lines

HEADERS = ["word", "phones"]
VARIANT = re.compile(r"(?<=\S)\(\d+\)$")  # as in ROUTE(2)
PROBABILITY = re.compile(r"-?(\d*\.\d+([eE][-+]?\d+)?|\d+[eE]-\d+)")

# `#HASH-MARK` is a word, and `#1` one of Kaldi's symbols.
_COMMENT = re.compile(r"(?<!\S)(;;;|#+(?![^\s#])).*|^##.*")


@dataclass(frozen=True)
class Lexicon(Delimited):
    """A grid of two columns: each line's word, and its phones."""

    def records(self, strict: bool = True) -> Iterator[Record]:
        """Every line, without its comment, its variant's number and its probabilities."""
        comment = _COMMENT if self.comments is None else self.comment
        for number, line in enumerate(read_lines(self.path, self.encoding), 1):
            line = comment.sub("", line).rstrip()
            yield Record(number, _entry(line) if line else [])

    @property
    def has_comments(self) -> bool:
        """Whether an empty line may be a comment."""
        return True


def _entry(line: str) -> list[str]:
    if "\t" in line:
        word, *cells = map(str.strip, line.split("\t"))
        phones = [cell for cell in cells if cell and not PROBABILITY.fullmatch(cell)]
        phones = [cell for cell in phones if not cell.isdecimal()] or phones[-1:]
    else:
        word, *cells = line.split()  # a whole number here may be a phone, as SAMPA has them
        phones = [" ".join(cell for cell in cells if not PROBABILITY.fullmatch(cell))]
    return [VARIANT.sub("", word), *(phones or [""])]


def read(path: Path, options: ReaderOptions) -> list[Delimited]:
    """The file as a lexicon, unless it is a table that only has a lexicon's suffix."""
    grid = Lexicon(path, options.encoding, "\t", False, options.comment)
    first = next((row for row in grid.records() if row.filled), Record(0, []))
    if len(first.cells) > 2 or options.delimiter not in (None, " ", "\t", "tab"):
        return delimited.read(path, options, "\t,;|")
    return [grid]
