"""Importing the user's own code: plug-ins, and functions that serve as edges."""

import importlib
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
