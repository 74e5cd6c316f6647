"""CFQ (Keysers et al. 2020): questions and SPARQL queries, with entities as M0, M1 and so on."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

from sigmagraph.data.io.lines import opened
from sigmagraph.data.io.parts import read_aligned
from sigmagraph.data.io.rows import Row
from sigmagraph.data.sources import SOURCES
from sigmagraph.errors import UserError

from .public import Public

_FIELDS = "questionPatternModEntities", "sparqlPatternModEntities"


@SOURCES.add
class Cfq(Public):
    """Reads the official archive, unpacked, or a split already written as line-aligned text."""

    home = "https://storage.googleapis.com/cfq_dataset/cfq1.1.tar.gz"

    kind: str = "cfq"
    part: Literal["train", "dev", "test"] = "train"
    split: str = "mcd1"

    def columns(self) -> Sequence[str]:
        return "question", "query"

    def rows(self, data_dir: Path | None) -> Iterator[Row]:
        folders = "", "cfq", self.split
        try:
            questions = self.find(data_dir, f"{self.part}_encode.txt", *folders, self.part)
        except UserError:
            return self._official(self.find(data_dir, "dataset.json", *folders))
        queries = self.find(questions.parent, f"{self.part}_decode.txt", "")
        return read_aligned({"question": [questions], "query": [queries]})

    def _official(self, dataset: Path) -> Iterator[Row]:
        split = self.find(dataset.parent, f"{self.split}.json", "splits")
        try:
            with opened(
                dataset
            ) as file:  # most of it is derivation trees, dropped as they are read
                entries = json.load(file, object_hook=lambda entry: [*map(entry.get, _FIELDS)])
            with opened(split) as file:
                chosen = [entries[index] for index in json.load(file)[f"{self.part}Idxs"]]
            rows = [{"question": _question(words), "query": _query(q)} for words, q in chosen]
        except (ValueError, LookupError, TypeError) as error:
            raise UserError(f"{dataset} and {split} are not laid out as CFQ's: {error!r}") from None
        return iter(rows)


def _question(text: str) -> str:
    """
    >>> _question("Did M1's spouse direct, edit, and write M0")
    "Did M1 ' s spouse direct , edit , and write M0"
    """
    return " ".join(re.findall(r"\w+|\S", text))


def _query(text: str) -> str:
    r"""
    >>> _query("SELECT count(*) WHERE {\nM0 ns:people.person.gender ns:m.05zppz\n}")
    'SELECT count ( * ) WHERE { M0 people.person.gender m_05zppz }'
    """
    words = text.replace("count(*)", "count ( * )").split()
    return " ".join(re.sub(r"^m\.", "m_", word.removeprefix("ns:")) for word in words)
