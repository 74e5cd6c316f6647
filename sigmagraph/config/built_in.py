"""The package `languages`, under a name that a user's own `languages.py` cannot take."""

import pkgutil
from pathlib import Path

ROOT = Path(__file__).parents[2]  # of the checkout or the installation

__path__ = [str(ROOT / "languages")]


def modules() -> dict[str, str]:
    """The name that imports each of its modules, by the name that a graph file calls it."""
    names = (module.name for module in pkgutil.iter_modules(__path__))
    return {f"languages.{name}": f"{__name__}.{name}" for name in names}
