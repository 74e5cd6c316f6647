"""Typed options, and parts: options that a graph file picks by `kind` and that do the work."""

from collections.abc import Callable
from functools import cache
from importlib import import_module
from importlib.metadata import entry_points
from typing import Annotated, Any, Generic, TypeVar, cast

from pydantic import BaseModel, ConfigDict, Field, PlainValidator, ValidationError, model_validator
from pydantic_core import ErrorDetails, PydanticCustomError

from sigmagraph.config import built_in
from sigmagraph.errors import UserError, unknown

UNKNOWN_PART = "unknown_part"  # the type of the validation error

Key = tuple[str | int, ...]
Count = Annotated[int, Field(ge=0)]
Positive = Annotated[int, Field(gt=0)]
Share = Annotated[float, Field(ge=0, le=1)]


def _amount(value: object) -> int | float:
    if type(value) is int and value >= 0:
        return value
    if type(value) is float and 0 <= value <= 1:
        return value
    raise ValueError(f"expected a count such as 100 or a share from 0.0 to 1.0, not {value!r}")


Amount = Annotated[int | float, PlainValidator(_amount, json_schema_input_type=float)]
"""A count if written as an integer, a share of some total if written with a point."""


def count_of(amount: int | float, total: int) -> int:
    """An amount as a count.

    >>> count_of(30, 100), count_of(0.29, 100), count_of(0.04, 13382)
    (30, 29, 535)
    """
    return amount if isinstance(amount, int) else int(amount * total + 1e-9)


def entries(value: Any) -> dict[str, Any]:
    """A name, a mapping, or a list of both, as one mapping.

    >>> entries(["a", {"b": {"weight": 2}}])
    {'a': {}, 'b': {'weight': 2}}
    """
    merged: dict[str, Any] = {}
    for item in value if isinstance(value, list) else [value]:
        merged |= item if isinstance(item, dict) else {str(item): {}}
    return merged


def mistake(message: str, *key: str | int) -> PydanticCustomError:
    """An error for a validator to raise about a key below the one that it checks."""
    return PydanticCustomError("mistake", "{message}", {"key": key, "message": message})


class Options(BaseModel):
    """A block of a graph file."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, value: Any) -> Any:
        if value is None:  # `german:` with nothing after it
            return {}
        for key in value if isinstance(value, dict) else ():
            if key not in cls.model_fields:
                raise mistake(unknown("key", str(key), cls.model_fields), key)
        return value


Config = TypeVar("Config", bound=Options)


def checked(schema: type[Config], value: Any, where: Callable[[Key], str] = lambda _: "") -> Config:
    """Validate, and word what is wrong for users. `where` says where a key was written."""
    try:
        return schema.model_validate(value)
    except ValidationError as error:
        messages = []
        for problem in error.errors()[:5]:
            key = (*problem["loc"], *problem.get("ctx", {}).get("key", ()))
            parts = where(key), ".".join(map(str, key)), _worded(problem)
            messages.append(": ".join(filter(None, parts)))
        raise UserError("\n".join(dict.fromkeys(messages))) from None


def _worded(problem: ErrorDetails) -> str:
    message = problem["msg"].removeprefix("Value error, ")
    if problem["type"] == "missing":
        return "this key is required"
    if problem["type"] in ("model_type", "dict_type"):
        return f"expected keys and values, not {problem['input']!r}"
    if message.startswith("Input "):
        return f"{message.removeprefix('Input ')}, not {problem['input']!r}"
    return message


class Part(Options):
    """One of several ways to do a job. A subclass gives `kind` its name as the default."""

    kind: str

    def idle(self) -> dict[str, str]:
        """The options that its other options put out of action, each with what it would need."""
        return {}


P = TypeVar("P", bound=Part)


class Registry(Generic[P]):
    """The parts that can do one job, by name. Files only ever name a part, never its code."""

    def __init__(self, job: str, default: str | None = None) -> None:
        self.job = job
        self.default = default
        self._parts: dict[str, type[P]] = {}

    def add(self, part: type[P]) -> type[P]:
        """Register a part under its `kind`. Use it as a class decorator."""
        self._parts[part.model_fields["kind"].default] = part
        return part

    def kinds(self) -> list[str]:
        """The names of the parts, with those of installed plug-ins."""
        _load_plugins()
        return list(self._parts)

    def parse(self, value: Any) -> P:
        """Build a part from `name` or from `{kind: name, option: value}`."""
        if isinstance(value, Part) and value.kind in self._parts:
            return cast(P, value.model_copy(update={"kind": value.kind}))
        options = dict(value) if isinstance(value, dict) else {"kind": value}
        if named := options.pop("kind", None):  # or else the kind stays open, for a preset to fill
            options["kind"] = str(named)
        kind = str(named or self.default)
        if kind not in self._parts and kind not in self.kinds():
            raise PydanticCustomError(
                UNKNOWN_PART, "{message}", {"message": unknown(self.job, kind, self.kinds())}
            )
        return self._parts[kind].model_validate(options)


@cache
def _load_plugins() -> None:
    """Import the built-in and the installed modules that add parts."""
    for name in built_in.modules().values():
        import_module(name)
    for plugin in entry_points(group="sigmagraph.plugins"):
        plugin.load()
