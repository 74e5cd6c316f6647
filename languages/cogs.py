"""COGS (Kim and Linzen 2020): sentences and their logical forms, with and without variables."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Literal

from sigmagraph.data.io.rows import Row
from sigmagraph.data.sources import SOURCES
from sigmagraph.errors import UserError

from .public import Public, tab_separated


@SOURCES.add
class Cogs(Public):
    """COGS: English sentences and their logical forms."""

    home = "https://github.com/najoungkim/COGS"

    kind: str = "cogs"
    part: Literal["train", "dev", "test", "gen"] = "train"

    def columns(self) -> Sequence[str]:
        return "sentence", "logic"

    def rows(self, data_dir: Path | None) -> Iterator[Row]:
        path = self.find(data_dir, f"{self.part}.tsv", "", "cogs", "data")
        for sentence, logic, _ in tab_separated(path, 3):
            yield {"sentence": sentence, "logic": logic}


@SOURCES.add
class CogsThree(Cogs):
    """Adds the variable-free forms of Qiu et al. 2022, as Wu et al. 2023 publish them."""

    home = f"{Cogs.home} and the folder variable_free of https://github.com/frankaging/ReCOGS"

    kind: str = "cogs_three"

    def columns(self) -> Sequence[str]:
        return "sentence", "logic", "variable_free"

    def rows(self, data_dir: Path | None) -> Iterator[Row]:
        folders = [
            up + name for up in ("", "../") for name in ("variable_free", "cogs_variable_free")
        ]
        path = self.find(data_dir, f"{self.part}.tsv", *folders)
        if data_dir and path.parent.samefile(data_dir):
            raise UserError("data_dir must be the folder of COGS itself, or the one above both")
        both = zip_longest(super().rows(data_dir), tab_separated(path, 3))
        for number, (row, cells) in enumerate(both, 1):
            if not (row and cells and row["sentence"] == cells[0]):
                raise UserError(f"{path}, row {number}: not the sentence that COGS has there")
            yield {**row, "variable_free": cells[1]}
