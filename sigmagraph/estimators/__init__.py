"""How learning crosses the generated hops of a route. Importing this registers the estimators."""

from sigmagraph.estimators import candidates, gradient, reinforce

__all__ = ["candidates", "gradient", "reinforce"]
