"""Taking up a stopped run again, if its settings and its data are the same."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from sigmagraph.config.flat import flat, is_place
from sigmagraph.config.options import checked
from sigmagraph.errors import UserError
from sigmagraph.planning.choices import open_choices, with_choices
from sigmagraph.planning.config import Experiment
from sigmagraph.planning.plan import Conventions, Settled
from sigmagraph.runs.checkpoints import load_checkpoint
from sigmagraph.runs.folder import RunFolder

MAY_CHANGE = {"scored_routes"} | {
    f"train.{key}"
    for key in ("steps", "patience", "device", "threads", "log_every", "checkpoint_every")
}


def saved_state(folder: RunFolder, experiment: Experiment) -> tuple[Settled, dict[str, Any] | None]:
    """What the run had settled, and its last checkpoint if it has one."""
    choices = open_choices(experiment, folder.choices())
    # Through the schema, so that a key which is newer than the run has its default on both sides.
    begun = checked(
        Experiment, folder.read("config.json") | {"data_dir": None}, lambda _: str(folder.path)
    )
    experiment = with_choices(experiment, choices).with_missing(begun.missing)
    _check_same_config(folder, begun, experiment)
    if not (saved := load_checkpoint(folder)):
        if folder.has("run.json"):
            raise UserError(
                f"{folder.path} is finished and has no checkpoints. To train its weights further, "
                f"train into another folder with start_from={folder.path}"
            )
        return Settled(choices, {}, missing=begun.missing), None
    if (done := saved["loop"]["trainer"]["steps_done"]) > experiment.train.steps:
        raise UserError(f"{folder.path} has done {done:,} steps; train.steps cannot be lower")
    conventions = Conventions(**saved["conventions"])
    return Settled(choices, saved["languages"], conventions, begun.missing), saved


def _check_same_config(folder: RunFolder, saved: Experiment, experiment: Experiment) -> None:
    """Files may have moved, since what they hold is compared."""
    before, now = (dict(flat(version.model_dump(mode="json"))) for version in (saved, experiment))
    for config in before, now:
        config["preset"] = [Path(name).stem for name in config.get("preset", ())]
    changes = [
        f"{key} was {before.get(key, 'not set')} and is now {now.get(key, 'not set')}"
        for key in before | now
        if before.get(key) != now.get(key) and key not in MAY_CHANGE and not is_place(key)
    ]
    if changes:
        raise UserError(
            f"{folder.path} cannot be resumed with other settings: {'; '.join(changes[:8])}. "
            "Repeat its overrides, or train a new run with start_from=FOLDER."
        )


def check_same_data(before: Mapping[str, str], now: Mapping[str, str], than: str) -> None:
    """Refuse corpora whose checksums differ. `than` ends the message."""
    if changed := [name for name in {**before, **now} if before.get(name) != now.get(name)]:
        raise UserError(f"the data has changed: {', '.join(changed)} has other rows than {than}")
