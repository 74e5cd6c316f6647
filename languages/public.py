"""What the readers of public data sets share: finding the files, or saying where to get them."""

from collections.abc import Iterator
from pathlib import Path
from typing import ClassVar

from sigmagraph.data.io.lines import read_lines
from sigmagraph.data.sources import Source
from sigmagraph.errors import UserError


class Public(Source):
    """A source that reads a public data set from `data_dir`, in its publisher's layout."""

    home: ClassVar[str]  # where to get it

    def find(self, data_dir: Path | None, name: str, *folders: str) -> Path:
        """The file, plain or gzipped, in the first of these folders of `data_dir` that has it."""
        if data_dir is None:
            raise UserError(
                f"the {self.kind} data is not shipped. Get it from {self.home} and add "
                "data_dir=FOLDER to the command."
            )
        for folder in folders:
            for suffix in "", ".gz":
                if (path := data_dir / folder / (name + suffix)).is_file():
                    return path
        raise UserError(
            f"data_dir {data_dir} has no {Path(folders[0], name)}. Get it from {self.home}"
        )


def tab_separated(path: Path, fields: int) -> Iterator[list[str]]:
    """The cells of each line of a file."""
    for number, line in enumerate(read_lines(path), 1):
        if len(cells := line.split("\t")) == fields:
            yield cells
        elif line.strip():
            raise UserError(f"{path}, line {number}: expected {fields} fields with tabs between")
