"""Taking a folder to train into, without overwriting a run or mixing two."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from sigmagraph.errors import UserError
from sigmagraph.runs.folder import PARTIAL, STAGE, RunFolder

LOCK = ".lock"


def fresh_folder(graph: str) -> Path:
    """Make `runs/<graph>/<time>`, with a number if another run began in the same second."""
    path = Path("runs", graph, f"{datetime.now():%Y-%m-%d_%H-%M-%S}")
    with _making():
        path.parent.mkdir(parents=True, exist_ok=True)
        for number in count(2):
            try:
                path.mkdir()
                break
            except FileExistsError:
                path = path.with_name(f"{path.name.partition('.')[0]}.{number}")
    return path


def check_unused(out: Path) -> None:
    """Refuse a folder that already holds something."""
    if out.is_dir() and all(file.name in (LOCK, PARTIAL, STAGE) for file in out.iterdir()):
        return
    if out.exists():
        advice = "remove it"
        if (out / "config.json").is_file():
            advice = "add --resume, without --multirun, to continue that run"
        elif (out / "sweep.json").is_file():
            advice = "give --multirun and --resume to continue that sweep"
        raise UserError(f"out: {out} is already in use. Choose another folder, or {advice}.")


@contextmanager
def locked(path: Path) -> Iterator[RunFolder]:
    """The folder, for this process alone. The system frees the lock if the process dies."""
    folder = RunFolder(path)
    with _making():
        path.mkdir(parents=True, exist_ok=True)
        try:
            (lock := FileLock(folder.inside(LOCK), timeout=0)).acquire()
        except Timeout:
            raise UserError(f"out: another process is training into {path}") from None
    try:
        with _making():
            _remove_leftovers(path)
        yield folder
    finally:
        lock.release()


def _remove_leftovers(path: Path) -> None:
    """What a killed process was saving. safetensors writes it under a hidden name of its own."""
    for file in [path / PARTIAL, *path.glob(".tmp??????")]:
        file.unlink(missing_ok=True)
    shutil.rmtree(path / STAGE, ignore_errors=True)


@contextmanager
def _making() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UserError(f"out: {error.filename} cannot be made: {error.strerror}") from None
