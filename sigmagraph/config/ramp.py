"""A number that may move as training goes on."""

from typing import Annotated, Any, Self

from pydantic import Field, NonNegativeFloat, model_validator

from sigmagraph.config.options import Options


class Ramp(Options):
    """An annealed value: a number, or `{start, end, over}` with `over` a share of the steps.

    >>> ramp = Ramp(start=2, end=1, over=0.5)
    >>> ramp.at(0), ramp.at(0.25), ramp.at(0.9), Ramp.model_validate(3).at(0.5)
    (2.0, 1.5, 1.0, 3.0)
    """

    start: NonNegativeFloat
    end: NonNegativeFloat
    over: Annotated[float, Field(gt=0, le=1)] = 1.0

    @model_validator(mode="before")
    @classmethod
    def _from_a_number(cls, value: Any) -> Any:
        return value if isinstance(value, dict | Ramp) else {"start": value, "end": value}

    @classmethod
    def constant(cls, value: float) -> Self:
        return cls(start=value, end=value)

    def at(self, progress: float) -> float:
        return self.start + (self.end - self.start) * min(1.0, progress / self.over)
