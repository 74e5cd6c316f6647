"""The files that commands write: whole or not at all, and never over somebody's work."""

import hashlib
import os
import shutil
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from sigmagraph.errors import UserError


@dataclass(frozen=True)
class Writer:
    """Writes a command's files. It replaces only one that it wrote and that is unchanged since.

    It knows them by a receipt: a hidden file beside each, with the command and a checksum.
    """

    command: str
    force: bool = False

    def check(self, *paths: Path) -> None:
        """Refuse a path that may not be written, so that no work is spent on it."""
        for path in paths:
            if not (os.path.isdir(path.parent) and os.access(path.parent, os.W_OK | os.X_OK)):  # noqa: PTH112
                raise UserError(f"{path} cannot be written: {path.parent} is not a writable folder")
            if not os.path.lexists(path):
                continue
            if not (path.is_symlink() or (path.is_file() and os.access(path, os.W_OK))):
                raise UserError(f"{path} cannot be written: it exists, and is not a writable file")
            if not (self.force or self._wrote(path)):
                raise UserError(
                    f"{path} is left as it is: `{self.command}` did not write it, or it has "
                    "changed since. Write somewhere else, or replace it with --force."
                )

    def write(self, contents: Mapping[Path, bytes]) -> None:
        """Write these files. None takes its name before all of them are on the disk."""
        self.check(*contents)
        receipts = {_receipt_of(path): self._receipt(content) for path, content in contents.items()}
        partials: dict[Path, Path] = {}
        try:
            with ExitStack() as leftovers:
                for number, (path, content) in enumerate({**contents, **receipts}.items()):
                    partials[path] = path.with_name(f".sigmagraph-{os.getpid()}-{number}.partial")
                    leftovers.callback(partials[path].unlink, missing_ok=True)
                    with partials[path].open("xb") as file:
                        if path.is_file():  # a private file stays private
                            shutil.copymode(path, partials[path])
                        file.write(content)
                        file.flush()
                        os.fsync(file.fileno())
                for path, partial in partials.items():
                    partial.replace(path)
        except OSError as error:
            named = path if path in contents else next(iter(contents))
            raise UserError(f"{named} cannot be written: {error.strerror}") from None

    def _wrote(self, path: Path) -> bool:
        """A link is somebody else's, and is never followed: it could lead anywhere."""
        receipt = _receipt_of(path)
        if path.is_symlink() or not receipt.is_file():
            return False
        return receipt.read_bytes() == self._receipt(path.read_bytes())

    def _receipt(self, content: bytes) -> bytes:
        return f"{self.command} {hashlib.sha256(content).hexdigest()}\n".encode()


def _receipt_of(path: Path) -> Path:
    return path.with_name(f".{path.name}.sigmagraph")
