"""Finding a public data set's files in the folder that a user downloaded them to."""

from pathlib import Path

from sigmagraph.errors import UserError


def find(data_dir: Path | None, name: str, home: str, *subfolders: str) -> Path:
    """The file, plain or gzipped, in `data_dir` or where the publisher's layout has it below."""
    if data_dir is None:
        raise UserError(
            f"this data set is not shipped. Get it from {home} and pass data_dir=FOLDER"
        )
    for folder in "", *subfolders:
        for suffix in "", ".gz":
            if (path := data_dir / folder / (name + suffix)).is_file():
                return path
    raise UserError(f"data_dir {data_dir} has no {name}. Get it from {home}")
