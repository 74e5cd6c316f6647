"""Running sigmagraph's commands as a user does, each in a process of its own."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any


def command(
    name: str,
    *arguments: object,
    lines: Sequence[str] = (),
    folder: Path | None = None,
    **environment: str,
) -> list[str]:
    """The lines that a command prints. If it fails, the benchmark ends with its message."""
    done = subprocess.run(
        [sys.executable, "-m", f"runners.{name}", *map(str, arguments)],
        input="".join(line + "\n" for line in lines),
        cwd=folder,
        env=os.environ | environment,
        capture_output=True,
        encoding="utf-8",
    )
    if done.returncode:
        sys.exit(done.stderr)
    return done.stdout.split("\n")[:-1]


@contextmanager
def cores(count: int) -> Iterator[None]:
    """Keep the commands that start meanwhile to so many cores."""
    every = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(every)[:count])
    try:
        yield
    finally:
        os.sched_setaffinity(0, every)


def kept(folder: Path, count: int, measure: Callable[[Path], Any]) -> Any:
    """What `measure` finds in a fresh folder on so many cores, unless that is known."""
    if not (file := folder.with_suffix(".json")).exists():
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        with cores(count):
            file.write_text(json.dumps(measure(folder)))
    return json.loads(file.read_text())
