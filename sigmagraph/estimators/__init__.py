"""How learning crosses the generated hops of a route. Importing this registers the estimators."""

from sigmagraph.estimators import back_translation, candidates, gradient, reinforce

__all__ = ["back_translation", "candidates", "gradient", "reinforce"]
