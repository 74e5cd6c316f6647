"""Parquet files, as pandas and the Hugging Face hub write them."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from sigmagraph.data.io.grid import ReaderOptions
from sigmagraph.data.io.lines import opened
from sigmagraph.data.io.memory import plain
from sigmagraph.data.io.objects import Object, Objects
from sigmagraph.errors import UserError


def read(path: Path, options: ReaderOptions) -> Objects:
    """The file's rows as objects."""
    with _parquet(path) as file:
        return Objects(str(path), "row", partial(_objects, path), file.schema_arrow.names)


def _objects(path: Path) -> Iterator[Object]:
    with _parquet(path) as file:
        for batch in file.iter_batches(1024):
            yield from map(plain, batch.to_pylist())


@contextmanager
def _parquet(path: Path) -> Iterator[Any]:
    import pyarrow.parquet  # slow to import, and seldom needed

    with opened(path) as file:
        try:
            yield pyarrow.parquet.ParquetFile(file)
        except ValueError as error:
            raise UserError(f"{path} is not a readable Parquet file: {error}") from None
