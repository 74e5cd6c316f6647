"""How learning crosses the generated hops of a route. Importing this registers the estimators."""

from sigmagraph.estimators import (
    attention,
    back_translation,
    exact,
    gradient,
    marginal,
    reinforce,
    self_training,
    sparse,
)

__all__ = [
    "attention",
    "back_translation",
    "exact",
    "gradient",
    "marginal",
    "reinforce",
    "self_training",
    "sparse",
]
