"""Sources: corpora that code generates, or reads from a publisher's layout, chosen by name."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated

from pydantic import BeforeValidator, SerializeAsAny

from sigmagraph.config.options import Part, Registry
from sigmagraph.data.io.rows import Row


class Source(Part):
    """A corpus that code generates or reads, which a graph file names by its `kind`."""

    @abstractmethod
    def columns(self) -> Sequence[str]:
        """The languages of its rows."""

    @abstractmethod
    def rows(self, data_dir: Path | None) -> Iterable[Row]:
        """The same rows at every call. `data_dir` is the graph file's, and exists if given."""


SOURCES = Registry[Source]("source")
AnySource = Annotated[SerializeAsAny[Source], BeforeValidator(SOURCES.parse)]
