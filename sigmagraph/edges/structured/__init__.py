"""Edges whose hidden texts have a structure. Importing this registers their models."""

from sigmagraph.edges.structured import bottom_up, composer, hmm, pcfg, top_down

__all__ = ["bottom_up", "composer", "hmm", "pcfg", "top_down"]
