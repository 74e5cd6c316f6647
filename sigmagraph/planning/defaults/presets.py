"""Presets: YAML files of settings, which may be formulas of the profile and of other keys."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import StrictUndefined, meta
from jinja2.sandbox import SandboxedEnvironment

from sigmagraph.config.built_in import ROOT
from sigmagraph.config.options import entries
from sigmagraph.config.yaml import read_yaml
from sigmagraph.errors import UserError, unknown
from sigmagraph.graph.routes import MULTI_SOURCE, SUPERVISED
from sigmagraph.planning.choices import Choice, open_choices, with_choices
from sigmagraph.planning.config import GROUPS, Experiment
from sigmagraph.planning.defaults.profile import Profile

SHIPPED = ROOT / "graphs" / "preset"
BLOCKS = *GROUPS, "train", "let"  # which merge leaf by leaf
SINGLE = "routes", "sharing", "ensemble", "max_hops", "copy_head"
ABOUT = "about", "when", "after"

FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{function.__name__: function for function in (int, len, max, min, round, sum, math.sqrt)},
    "clip": lambda value, least, most: max(least, min(value, most)),
    "hundreds": lambda value: 100 * math.ceil(value / 100),
    "capped": lambda values, most: [min(value, most) for value in values],
    "roots": lambda values: sum(map(math.sqrt, values)),
    "has_cycles": lambda routes: any(
        name not in (SUPERVISED, MULTI_SOURCE) and name.count("-") != 1 for name in routes
    ),
}

_shipped = cache(read_yaml)


@dataclass(frozen=True)
class Preset:
    """One file. Its `values` are under full keys, such as `train.steps`."""

    name: str
    about: str
    when: Any  # whether it suits the data
    after: Sequence[str]  # the presets that it builds on
    values: Mapping[str, Any]

    @classmethod
    def read(cls, name: str) -> "Preset":
        """A shipped preset by its name, or a file by its path."""
        path = Path(name) if name.endswith(".yaml") else SHIPPED / f"{name}.yaml"
        if not path.is_file():
            raise UserError(f"preset: {unknown('preset', name, shipped())}")
        if not isinstance(
            keys := (_shipped if path.parent == SHIPPED else read_yaml)(path).value, dict
        ):
            raise UserError(f"{path} is no preset: it needs keys and values")
        values: dict[str, Any] = {}
        for key, value in keys.items():
            if key not in (known := (*BLOCKS, *SINGLE, *ABOUT)):
                raise UserError(f"{path}: {unknown('key', str(key), known)}")
            if key in BLOCKS:
                block = value if isinstance(value, dict) else {"kind": value}
                values |= {f"{key}.{leaf}": block[leaf] for leaf in block}
            elif key in SINGLE:
                values[key] = value
        after = [beside(path.parent, base) for base in entries(keys.get("after", []))]
        return cls(path.stem, str(keys.get("about", "")), keys.get("when"), after, values)


def beside(graph: Path, name: str) -> str:
    """The path of `preset/NAME.yaml` beside a graph file if there is one, or else the name."""
    path = graph.parent.absolute() / "preset" / f"{name}.yaml"
    return str(path) if path.is_file() and path.parent != SHIPPED else name


def shipped() -> list[str]:
    """The names of the shipped presets."""
    return sorted(path.stem for path in SHIPPED.glob("*.yaml"))


def layers(names: Sequence[str], seen: set[str] | None = None) -> Iterator[Preset]:
    """These presets, each after those that it builds on."""
    seen = set() if seen is None else seen
    for name in names:
        if name not in seen:
            seen.add(name)
            yield from layers((preset := Preset.read(name)).after, seen)
            yield preset


def suiting(experiment: Experiment, profile: Profile) -> list[str]:
    """The shipped presets whose `when` holds, without those that another brings along."""
    settings = _Settings(experiment, profile, [])
    presets = [p for p in map(Preset.read, shipped()) if settings.evaluate(p.when, p, "when")]
    bases = {base.name for preset in presets for base in layers(preset.after)}
    # One that names a model gives the recipe, and the others adjust it.
    presets.sort(key=lambda preset: "model.kind" not in preset.values)
    return [preset.name for preset in presets if preset.name not in bases]


def kinds(presets: Sequence[Preset]) -> list[Choice]:
    """The kinds of part that they name."""
    last = {key: preset for preset in presets for key in preset.values if key.endswith(".kind")}
    return [Choice([key], preset.values[key], _reason(preset)) for key, preset in last.items()]


def settings(experiment: Experiment, profile: Profile, presets: Sequence[Preset]) -> list[Choice]:
    """Their other values, for the keys that are open. The parts must have their kinds already."""
    merged, choices = _Settings(experiment, profile, presets), []
    for key, sources in merged.sources.items():
        if key in merged.open and (value := merged.value(key)) != merged.standing(key):
            choices.append((presets.index(sources[-1]), Choice([key], value, _reason(sources[-1]))))
    ordered = [choice for _, choice in sorted(choices, key=lambda pair: pair[0])]
    try:
        with_choices(experiment, ordered)
    except UserError as error:
        raise UserError(f"preset {', '.join(p.name for p in presets)}: {error}") from None
    return ordered


def _reason(preset: Preset) -> str:
    return f"preset {preset.name}" + f", {preset.about}" * bool(preset.about)


class _Settings:
    """Each key's final value: the user's, or else that of the last preset that has one."""

    def __init__(self, experiment: Experiment, profile: Profile, presets: Sequence[Preset]) -> None:
        self.experiment, self.profile = experiment, profile
        self.sources: dict[str, list[Preset]] = {}
        for preset in presets:
            for key in preset.values:
                if self._applies(preset, key):
                    self.sources.setdefault(key, []).append(preset)
        every = Choice([key for key in self.sources if not key.startswith("let.")], None, "")
        self.open = {key for choice in open_choices(experiment, [every]) for key in choice.keys}
        self._pending: list[tuple[str, int]] = []

    def _applies(self, preset: Preset, key: str) -> bool:
        """A part's options are for the kind that their preset names, or else the default kind."""
        if (job := key.partition(".")[0]) not in GROUPS:
            return True
        kind = preset.values.get(f"{job}.kind", GROUPS[job].default)
        return bool(getattr(self.experiment, job).kind == kind)

    def standing(self, key: str) -> Any:
        """What the experiment has without the presets."""
        if key == "routes":
            routes = self.experiment.routes.items()
            return {
                n: route.model_dump(exclude_defaults=True) for n, route in routes if route.weight
            }
        block, _, leaf = key.rpartition(".")
        return getattr(getattr(self.experiment, block) if block else self.experiment, leaf, None)

    def value(self, key: str, skipped: int = 0) -> Any:
        """Its value, if the last `skipped` presets that have the key did not."""
        sources = self.sources.get(key, []) if key in self.open or key.startswith("let.") else []
        if skipped == len(sources):
            return None if key.startswith("let.") else self.standing(key)
        preset = sources[-1 - skipped]
        if (key, skipped) in self._pending:
            raise UserError(f"preset {preset.name}: the formula of {key} needs its own value")
        self._pending.append((key, skipped))
        value = self.evaluate(preset.values[key], preset, key, skipped)
        self._pending.pop()
        return _drawn(value) if key == "routes" else value

    def evaluate(self, value: Any, preset: Preset, key: str, skipped: int = 0) -> Any:
        """A preset's value, with each formula in it worked out."""
        if isinstance(value, dict):
            return {name: self.evaluate(value[name], preset, key, skipped) for name in value}
        if not (isinstance(value, str) and value.startswith("=")):
            return value
        try:
            formula, names = _compiled(value[1:])
            result = formula({name: self._named(name, key, skipped) for name in names})
            bool(result)  # which is where an undefined one raises
            return result
        except UserError:
            raise
        except Exception as error:  # a formula can fail in any of Python's ways
            raise UserError(f"preset {preset.name}: {key}: {error}") from None

    def _named(self, name: str, key: str, skipped: int) -> Any:
        if name == "default":
            return self.value(key, skipped + 1)
        if name in BLOCKS:
            return _Block(name, self)
        if name in SINGLE or name == "freeze":
            return self.value(name)
        if f"let.{name}" in self.sources:
            return self.value(f"let.{name}")
        if name not in (known := {"data": self.profile, **FUNCTIONS}):
            raise ValueError(unknown("name", name, [*known, *BLOCKS, *SINGLE]))
        return known[name]


@dataclass(frozen=True)
class _Block:
    """Gives `train.steps` to a formula only once it asks, since that may be a formula too."""

    _name: str
    _settings: _Settings

    def __getattr__(self, leaf: str) -> Any:
        return self._settings.value(f"{self._name}.{leaf}")


@cache
def _compiled(formula: str) -> tuple[Callable[[Mapping[str, Any]], Any], set[str]]:
    jinja = SandboxedEnvironment(undefined=StrictUndefined)
    names = meta.find_undeclared_variables(jinja.parse(f"{{{{ {formula} }}}}"))
    return jinja.compile_expression(formula, undefined_to_none=False), names


def _drawn(routes: Any) -> dict[str, dict[str, Any]]:
    """Without those of weight 0, and without a weight of 1."""
    options = {name: {"weight": 1} | (block or {}) for name, block in entries(routes).items()}
    return {
        name: {key: value for key, value in block.items() if (key, value) != ("weight", 1)}
        for name, block in options.items()
        if block["weight"]
    }
