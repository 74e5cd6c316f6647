"""Symbolic autoencoding over a graph of languages.

The names in `__all__`, here and in `sigmagraph.parts`, are public and stay from release to release.
They are imported on first use, so that `sigmagraph --help` does not wait for torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from sigmagraph.errors import Failure, UserError

if TYPE_CHECKING:
    from sigmagraph.api import Decoding, Guess, Hypothesis, Run, dry_run, load, log_model, train

__all__ = [
    "Decoding",
    "Failure",
    "Guess",
    "Hypothesis",
    "Run",
    "UserError",
    "dry_run",
    "load",
    "log_model",
    "train",
]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'sigmagraph' has no attribute '{name}'")
    return getattr(import_module("sigmagraph.api"), name)
