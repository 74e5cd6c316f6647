"""MLflow's SQLite store: its address, and making it whole or not at all."""

import logging
import shutil
import sqlite3
import uuid
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from urllib.parse import unquote

log = logging.getLogger(__name__)

_SCHEME = "sqlite:///"


def sqlite_uri(file: Path) -> str:
    """The URI of a file, as SQLAlchemy reads it.

    >>> sqlite_uri(Path("why?/a%20b.db"))
    'sqlite:///why%3F/a%2520b.db'
    """
    return _SCHEME + file.as_posix().replace("%", "%25").replace("?", "%3F")


def sqlite_file(uri: str) -> Path | None:
    """The file behind a tracking URI, if it is an SQLite store."""
    path = unquote(uri.removeprefix(_SCHEME).partition("?")[0])
    return Path(path).absolute() if uri.startswith(_SCHEME) else None


def ensure_store(file: Path, open_store: Callable[[str], object]) -> None:
    """Make the store if there is none. The caller holds its lock.

    MLflow takes seconds to make the tables, and cannot go on if it was interrupted. So it makes
    them in another file, which then takes the name.
    """
    if file.exists() and not _is_half_made(file):
        return
    file = file.resolve()
    shutil.rmtree(workshop := file.with_name(f".{file.name}.partial"), ignore_errors=True)
    workshop.mkdir()
    fresh = workshop / uuid.uuid4().hex  # MLflow remembers every address that it has opened
    open_store(sqlite_uri(fresh))
    if file.exists() and file.stat().st_size:
        aside = file.replace(f"{file}.half-made")
        log.warning(f"{file} was half made and had no runs. It is made anew, and kept as {aside}")
    Path(f"{file}-journal").unlink(missing_ok=True)  # SQLite would apply it to the new file
    fresh.replace(file)
    shutil.rmtree(workshop)


def _is_half_made(file: Path) -> bool:
    """MLflow begins with the table of experiments, and ends by putting the default one in it."""
    with closing(sqlite3.connect(file)) as store:
        tables = {name for (name,) in store.execute("SELECT name FROM sqlite_master")}
        if "experiments" not in tables:
            return not tables
        return not store.execute("SELECT 1 FROM experiments").fetchone()
