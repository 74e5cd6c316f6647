"""Finding runs, and grouping those that differ only in their seeds."""

import json
import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sigmagraph.config.flat import flat, is_place
from sigmagraph.errors import UserError, unknown
from sigmagraph.runs.folder import RunFolder

log = logging.getLogger(__name__)

_NO_EFFECT = "train.device", "train.threads", "train.log_every", "train.checkpoint_every"


@dataclass(frozen=True)
class Setting:
    """Runs that differ only in their seeds."""

    values: dict[str, str]  # of the keys that set it apart
    runs: list[RunFolder]

    @property
    def name(self) -> str:
        """Its `key=value` words."""
        return name_of(self.values)


def name_of(values: dict[str, str]) -> str:
    """Keys and their values as on the command line. The empty key has a plain name."""
    return " ".join(f"{k}={value}" if k else value for k, value in values.items()) or "all runs"


def find_runs(paths: Sequence[Path]) -> list[RunFolder]:
    """The scored runs in or under these folders, each once."""
    by_path = {folder.path.resolve(): folder for path in paths for folder in _runs_under(path)}
    for folder in by_path.values():
        if not folder.has("results.json"):
            log.warning(f"{folder.path} is left out: it is unfinished, or had no rows to score")
    if not (runs := [folder for folder in by_path.values() if folder.has("results.json")]):
        raise UserError(f"there is no scored run in {', '.join(map(str, paths))}")
    for run in runs:
        run.info()  # checks its version
    return runs


def _runs_under(path: Path) -> Iterator[RunFolder]:
    if not path.is_dir():
        raise UserError(f"{path}: there is no such folder")
    configs = sorted(path.rglob("config.json"), key=lambda config: (len(str(config)), config))
    return (RunFolder(file.parent) for file in configs if file.with_name("metrics.jsonl").exists())


def settings_of(runs: Sequence[RunFolder]) -> list[Setting]:
    """The runs in groups, each named by the keys in which it differs from the others."""
    saved = [run.read("config.json") for run in runs]
    configs = [dict(_effective_values(config)) for config in saved]
    seeds = [{k: v for k, v in flat(config) if k.endswith(".seed")} for config in saved]
    same_division = len({str(by_key | {"train.seed": 0}) for by_key in seeds}) == 1
    data = [run.info().data[:8] if same_division else "" for run in runs]
    keys = list(dict.fromkeys(key for config in configs for key in config))
    # An option that only one kind of part has says nothing that the kind has not said.
    shown = [key for key in keys if len({config[key] for config in configs if key in config}) > 1]
    for config, checksum in zip(configs, data, strict=True):  # files of one name may still differ
        config["data"] = checksum
    for key in *keys, "data":
        if _count_distinct(configs, [*shown, key]) > _count_distinct(configs, shown):
            shown.append(key)
    settings: dict[str, Setting] = {}
    for run, config in zip(runs, configs, strict=True):
        values = {_short_key(key, shown): config.get(key, "null") for key in shown}
        settings.setdefault(name_of(values), Setting(values, [])).runs.append(run)
    if len({*map(str, zip(configs, seeds, strict=True))}) < len(runs):
        log.warning("some runs have the same settings and seeds, so their spread is too small")
    return list(settings.values())


def choose(settings: Sequence[Setting], wanted: str | None) -> Setting:
    """The setting that is wanted: by a run's folder, or by enough of its key=value words."""
    if wanted is None:
        return settings[0]
    fitting = [
        setting
        for setting in settings
        if set(wanted.split()) <= set(setting.name.split())
        or Path(wanted).resolve() in (run.path.resolve() for run in setting.runs)
    ]
    if len(fitting) > 1:
        raise UserError(f"'{wanted}' fits several settings: {'; '.join(e.name for e in fitting)}")
    if not fitting:
        raise UserError(unknown("baseline", wanted, (setting.name for setting in settings)))
    return fitting[0]


def _effective_values(config: dict[str, Any]) -> Iterator[tuple[str, str]]:
    for key, value in flat(config):
        if not (key.endswith(".seed") or key in (*_NO_EFFECT, "out", "data_dir", "scored_routes")):
            if is_place(key) and key != "start_from":  # a file's name stays when its folder moves
                value = ",".join(
                    Path(p).name for p in (value if isinstance(value, list) else [value])
                )
            yield key, value.replace(", ", ",") if isinstance(value, str) else json.dumps(value)


def _count_distinct(configs: Sequence[dict[str, str]], keys: Sequence[str]) -> int:
    return len({tuple(map(config.get, keys)) for config in configs})


def _short_key(key: str, shown: Sequence[str]) -> str:
    """As on the command line, but without the long way to a corpus's key where that is clear."""
    last = key.rpartition(".")[2]
    if ".divide." in key and sum(other.endswith(f".{last}") for other in shown) == 1:
        return key.partition(".divide.")[2]
    return key.removesuffix(".kind")
