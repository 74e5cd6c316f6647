"""Edges whose hidden texts have a structure. Importing this registers their models."""

from sigmagraph.edges.structured import (
    autoencoder,
    bottom_up,
    composer,
    executor,
    hmm,
    pcfg,
    top_down,
)

__all__ = ["autoencoder", "bottom_up", "composer", "executor", "hmm", "pcfg", "top_down"]
