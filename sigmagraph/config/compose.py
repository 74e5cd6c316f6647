"""From a graph file and overrides to a checked config: groups, then values, then the schema."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

import hydra
import numpy as np
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.errors import HydraException
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from sigmagraph.config.built_in import ROOT
from sigmagraph.config.flat import PLACES
from sigmagraph.config.imports import import_plugins
from sigmagraph.config.options import Config, Key, Part, Registry, checked, entries
from sigmagraph.config.overrides import Override
from sigmagraph.config.yaml import read_yaml
from sigmagraph.errors import UserError, unknown

SHIPPED = ROOT / "graphs"


def find_graph(graph: str | Path) -> Path:
    """A file, or else a shipped graph named as `scan` or `graphs/scan.yaml`."""
    path = Path(graph).expanduser()
    if path.is_file():
        return path
    shipped = {file.stem: file for file in sorted(SHIPPED.glob("*.yaml"))}
    if path.parent in (Path(), Path("graphs")) and path.name.removesuffix(".yaml") in shipped:
        return shipped[path.stem]
    raise UserError(f"{graph}: no such file, and an {unknown('shipped graph', path.stem, shipped)}")


def compose(
    graph: Path | Mapping[str, Any],
    texts: Sequence[str],
    schema: type[Config],
    groups: Mapping[str, Registry[Any]],
    complete: Callable[[dict[str, Any]], dict[str, Any]] = dict,
) -> Config:
    """A graph file, or a dictionary with its keys, with the overrides applied and checked."""
    document = read_yaml(graph, schema) if isinstance(graph, Path) else None
    path = graph if isinstance(graph, Path) else Path("the graph")  # so in the working folder
    if not isinstance(config := document.value if document else _plain(graph), dict):
        raise UserError(f"{path} is no graph file: it needs the keys `languages` and `corpora`")
    overrides = [Override.parse(text, schema) for text in texts]
    for key in PLACES:
        _anchor(config, key.split("."), Path(_escaped(path.parent.absolute())))
    for override in overrides:
        if override.key[0] == "plugins":
            override.apply(config)
    overrides = [override for override in overrides if override.key[0] != "plugins"]
    if plugins := config.get("plugins"):  # before any of their parts is named
        config["plugins"] = list(entries(plugins))
        import_plugins(map(_unescaped, config["plugins"]))
    choices = {o.key[0]: o.value for o in overrides if _chooses_group(o, groups)}
    _compose_groups(config, choices, groups, path)
    for override in overrides:
        if not _chooses_group(override, groups):
            override.apply(config)
    config = _interpolated(config, path)
    for key in PLACES:  # what is still relative came from the command line
        _anchor(config, key.split("."), Path())

    def where(key: Key) -> str:
        for override in reversed(overrides):
            if key and all(a == str(b) for a, b in zip(override.key, key, strict=False)):
                return f"'{override.text}'"
        line = document and document.line_of(key)
        return f"{path}, line {line}" if line else str(path)

    return checked(schema, complete(config), where)


def _plain(value: Any) -> Any:
    """A copy of a caller's dictionary, in the types that a file gives. `rows` stay as they are."""
    if isinstance(value, Part):
        return value.model_dump(mode="json", exclude_unset=True) | {"kind": value.kind}
    if isinstance(value, Mapping):
        return {str(k): inner if k == "rows" else _plain(inner) for k, inner in value.items()}
    if isinstance(value, Sequence) and not isinstance(value, str):
        return list(map(_plain, value))
    if isinstance(value, np.generic):
        return value.item()
    return _escaped(value) if isinstance(value, Path) else value


def _escaped(path: Path) -> str:
    """A path in which OmegaConf finds no interpolation, although a folder is called `${x}`."""
    return re.sub(r"(\\*)\$\{", r"\1\1\\${", str(path))


def _unescaped(text: str) -> str:
    return re.sub(r"(\\*)\1\\\$\{", r"\1${", text)


def _chooses_group(override: Override, groups: Mapping[str, object]) -> bool:
    return override.key[0] in groups and len(override.key) == 1 and isinstance(override.value, str)


def _anchor(block: Any, key: Sequence[str], folder: Path) -> Any:
    """Make the paths under a key absolute, in place."""
    if key and isinstance(block, dict):
        for name in block if key[0] == "*" else block.keys() & {key[0]}:
            block[name] = _anchor(block[name], key[1:], folder)
    elif not key and isinstance(block, list):
        return [_anchor(entry, key, folder) for entry in block]
    elif not key and type(block) in (str, int) and not str(block).startswith("${"):
        return str((folder / Path(str(block)).expanduser()).absolute())
    return block


def names_in(group: Registry[Any], graph: Path) -> list[str]:
    """What a graph file can choose in a group: its parts and its presets."""
    return list(dict.fromkeys(group.kinds() + _presets(group.job, graph)))


def _presets(group: str, graph: Path) -> list[str]:
    folders = _preset_folders(graph)
    return [file.stem for folder in folders for file in sorted(folder.glob(f"{group}/*.yaml"))]


def _preset_folders(graph: Path) -> list[Path]:
    return [graph.parent.absolute(), SHIPPED]


def _compose_groups(
    config: dict[str, Any], chosen: dict[str, str], groups: Mapping[str, Registry[Any]], path: Path
) -> None:
    """Replace each group's name by its options: a part's, or a preset's in `GROUP/NAME.yaml`."""
    defaults = entries(config.pop("defaults", []))
    defaults.pop("_self_", None)
    for group in defaults.keys() - groups.keys():
        raise UserError(f"{path}: defaults: {unknown('group', group, groups)}")
    names = {}
    for group, registry in groups.items():
        written = config.get(group)
        name = chosen.get(group) or (written if isinstance(written, str) else defaults.get(group))
        if not name:
            continue
        if name not in (known := names_in(registry, path)):
            where = f"'{group}={name}'" if group in chosen else path
            raise UserError(f"{where}: {unknown(group, str(name), known)}")
        if name not in _presets(group, path):
            ConfigStore.instance().store(name, {"kind": name}, group)
        names[group] = name
        same_kind = isinstance(written, dict) and name == written.get("kind", registry.default)
        if isinstance(written, str) or (group in chosen and not same_kind):
            config.pop(group, None)  # the options of the part that was replaced
    if names:
        for group, options in _hydra_compose(names, _preset_folders(path)).items():
            written = config.get(group)
            config[group] = options | written if isinstance(written, dict) else options


def _hydra_compose(names: Mapping[str, str], folders: Sequence[Path]) -> dict[str, Any]:
    root = {
        "defaults": [*({group: name} for group, name in names.items()), "_self_"],
        "hydra": {"searchpath": [f"file://{_escaped(folder)}" for folder in folders]},
    }
    ConfigStore.instance().store("sigmagraph", root)
    try:
        with _own_hydra():
            return cast(dict[str, Any], OmegaConf.to_container(hydra.compose("sigmagraph")))
    except (HydraException, OmegaConfBaseException, YAMLError, ValueError) as error:
        raise UserError(f"a preset among {dict(names)} cannot be read: {error}") from None


@contextmanager
def _own_hydra() -> Iterator[None]:
    """Hydra is a singleton, and the program that calls us may be using it."""
    state = GlobalHydra.instance()
    outer, state.hydra = state.hydra, None
    try:
        with hydra.initialize(version_base=None):
            yield
    finally:
        GlobalHydra.instance().hydra = outer


def _interpolated(config: dict[str, Any], path: Path) -> dict[str, Any]:
    """With each `${...}` resolved, except in a corpus's `rows`, which are the user's text."""
    corpora = config["corpora"] if isinstance(config.get("corpora"), dict) else {}
    rows = {n: c.pop("rows") for n, c in corpora.items() if isinstance(c, dict) and "rows" in c}
    try:
        resolved = OmegaConf.to_container(OmegaConf.create(config), resolve=True)
    except OmegaConfBaseException as error:
        raise UserError(f"{path}: {error.full_key}: {str(error).splitlines()[0]}") from None
    config = cast(dict[str, Any], resolved)
    for name, texts in rows.items():
        config["corpora"][name]["rows"] = texts
    return config
