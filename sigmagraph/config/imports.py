"""Importing the user's own code: plug-ins, and functions that serve as edges."""

import importlib
import inspect
import sys
from collections.abc import Callable, Iterable
from pathlib import Path

from sigmagraph.config import built_in
from sigmagraph.errors import UserError


def import_plugins(plugins: Iterable[str | Path]) -> None:
    """Import modules that add parts: where the path says, installed, or in the working folder."""
    for path in map(Path, plugins):
        # The folders stay on the path, since a sweep's processes must find the parts again.
        sys.path += [f for f in map(str, (path.parent, Path.cwd())) if f not in sys.path]
        importlib.invalidate_caches()
        try:
            importlib.import_module(name := path.name.removesuffix(".py"))
        except Exception as error:  # the user's module may fail in any way
            raise UserError(
                f"the plug-in {name} cannot be imported from {path.parent}: {error!r}"
            ) from None


def import_function(name: str, *folders: Path) -> Callable[[str], object]:
    """`package.module.function`, installed, in one of `folders` or in the working folder."""
    module, _, attribute = name.rpartition(".")
    module = built_in.modules().get(module, module)
    before = sys.path[:]
    sys.path += map(str, [*folders, Path.cwd()])
    try:
        function = getattr(importlib.import_module(module), attribute)
    except Exception as error:  # the user's module may fail in any way
        raise UserError(f"the function {name} cannot be imported: {error!r}") from None
    finally:
        sys.path[:] = before
    if not callable(function):
        raise UserError(f"{name} is not a function")
    return function


def check_arguments(function: Callable[[str], object], name: str, given: str | None) -> None:
    """Refuse a function that no text could be passed to, which would only seem to reject them."""
    try:
        inspect.signature(function).bind(*[""] * (2 if given else 1))
    except TypeError as error:
        wanted = f"a text and its {given}" if given else "one text"
        raise UserError(f"the function {name} must take {wanted}: {error}") from None
    except ValueError:  # some built-in functions have no signature
        pass
