"""Metrics, and scoring routes against references."""

from sigmagraph.evaluation import structure  # registers its metrics

__all__ = ["structure"]
