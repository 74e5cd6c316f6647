"""The exceptions that end a command with a message and no traceback, and help in wording it."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class UserError(Exception):
    """A mistake in a graph file, a corpus or a request. The message names cause and way out."""


class Failure(RuntimeError):
    """Training cannot go on, though its input was accepted: it diverged, or the disk is full."""


def unknown(what: str, name: str, known: Iterable[str]) -> str:
    """Say that a name is not known, and what would have been.

    >>> unknown("language", "englsh", ["english", "digits"])
    "unknown language 'englsh'; did you mean 'english'? Choose from: english, digits"
    """
    names = list(known)
    close = difflib.get_close_matches(name, names, n=1)
    hint = f"; did you mean '{close[0]}'?" if close else "."
    return f"unknown {what} '{name}'{hint} Choose from: {', '.join(names) or 'nothing'}"


@contextmanager
def needing(extra: str) -> Iterator[None]:
    """Around the import of a package that only an extra installs."""
    try:
        yield
    except ImportError as error:
        raise UserError(
            f"this needs sigmagraph's `{extra}` extra ({error}). "
            f"In a clone of the project, run: pip install '.[{extra}]'"
        ) from None
