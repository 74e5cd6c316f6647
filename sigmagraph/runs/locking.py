"""Taking a folder to train into, without overwriting a run or mixing two."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from sigmagraph.config.flat import flat, is_place
from sigmagraph.config.options import checked
from sigmagraph.errors import UserError
from sigmagraph.runs.folder import PARTIAL, RunFolder
from sigmagraph.training.config import Experiment

LOCK = ".lock"
MAY_CHANGE = {
    f"train.{key}"
    for key in ("steps", "patience", "device", "threads", "log_every", "checkpoint_every")
}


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
    if out.is_dir() and all(each.name in (LOCK, PARTIAL) for each in out.iterdir()):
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
        yield folder
    finally:
        lock.release()


def check_same_config(folder: RunFolder, experiment: Experiment) -> None:
    """Files may have moved, since what they hold is compared."""
    # Through the schema, so that a key which is newer than the run has its default on both sides.
    saved = checked(
        Experiment, folder.read("config.json") | {"data_dir": None}, lambda _: str(folder.path)
    )
    before, now = (dict(flat(each.model_dump(mode="json"))) for each in (saved, experiment))
    changes = [
        f"{key} was {before.get(key, 'not set')} and is now {now.get(key, 'not set')}"
        for key in before | now
        if before.get(key) != now.get(key) and key not in MAY_CHANGE and not is_place(key)
    ]
    if changes:
        raise UserError(
            f"{folder.path} cannot be resumed with other settings: {'; '.join(changes[:8])}. "
            "Repeat its overrides, or train a new run with start_from=FOLDER."
        )


def check_same_data(before: Mapping[str, str], now: Mapping[str, str], than: str) -> None:
    if changed := [name for name in {**before, **now} if before.get(name) != now.get(name)]:
        raise UserError(f"the data has changed: {', '.join(changed)} has other rows than {than}")


@contextmanager
def _making() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UserError(f"out: {error.filename} cannot be made: {error.strerror}") from None
