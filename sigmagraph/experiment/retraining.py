"""Going on from a run with a table that has grown, and finding what it had guessed before."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from sigmagraph.data.loading import CorpusOptions
from sigmagraph.errors import UserError
from sigmagraph.experiment.job import Job
from sigmagraph.inference.inputs import ParsedTable
from sigmagraph.planning.config import Experiment
from sigmagraph.runs.folder import RunFolder
from sigmagraph.runs.reading import OpenSheet, open_sheet
from sigmagraph.runs.run import Run

Guesses = dict[tuple[int, str], str]
"""Their texts, by row and language."""

CARRIED = "train", "routes", "focus", "estimator", "schedule"


def retrain(run: Path, table: CorpusOptions, marks: Sequence[str], out: Path, device: str) -> Path:
    """Train on from a run, with this table in the place of its own, and with its user's keys."""
    folder = RunFolder(run)
    config = folder.read("config.json")
    corpora = {name: dict(block) for name, block in config["corpora"].items()}
    tables = [n for n, c in corpora.items() if c["split"] == "train" and (c["table"] or c["rows"])]
    if len(tables) > 1:
        tables = [n for n in tables if Path(str(corpora[n]["table"])).name == table.tables[0].name]
    if len(tables) != 1:
        raise UserError(
            f"{table.table} cannot be told to stand for one of the run's corpora. Name it in the "
            f"graph file, and train that with start_from={run}"
        )
    old = corpora[tables[0]]
    missing = [*(old["missing"] or ()), *marks] if marks else old["missing"]
    own = table.model_dump(mode="json", exclude_defaults=True) | {"missing": missing}
    use = {key: old[key] for key in ("single_cells", "weight", "group_by", "divide") if key in old}
    corpora[tables[0]] = use | own
    keys = {"corpora": corpora, "start_from": str(run), "out": str(out)}
    return Job.of(_users_keys(folder) | keys, [f"train.device={device}"]).train()


def earlier_guesses(
    run: Path,
    opened: OpenSheet,
    table: ParsedTable,
    marks: Sequence[str],
    out: Path | None,
    device: str,
) -> Guesses:
    """Those that stand in the table, or else in its earlier output, or else the old run's now."""
    if guesses := opened.sheet.guesses():
        return guesses
    old = Run(run, device)
    with _quietly():
        with suppress(UserError):
            filled = open_sheet({"table": out}, RunFolder(run)) if out and out.exists() else None
            if filled and (guesses := filled.sheet.guesses()):
                rows = _same_rows(old.parsed(filled, marks or [""]), table)
                return {
                    gap: guesses[c]
                    for gap in table.gaps
                    if (c := (rows[gap[0]], gap[1])) in guesses
                }
        return {(g.row, g.language): g.text for g in old.fill(old.parsed(opened, marks or [""]))}


def _same_rows(old: ParsedTable, new: ParsedTable) -> list[int]:
    """For each new row, the old one that shares the most with it, since rows may have moved."""

    def cells(table: ParsedTable, row: int) -> list[object]:
        return [*table.known[row].items(), *filter(any, [table.labels[row][:2]])]

    having: dict[object, list[int]] = {}
    for row in range(len(old.known)):
        for cell in cells(old, row):
            having.setdefault(cell, []).append(row)
    shared = (
        Counter(n for cell in cells(new, row) for n in having.get(cell, ()))
        for row in range(len(new.known))
    )
    return [max(counts, key=counts.__getitem__, default=-1) for counts in shared]


def _users_keys(folder: RunFolder) -> dict[str, Any]:
    """How the run was told to train, without what it chose for itself."""
    experiment = Experiment.model_validate(folder.read("config.json") | {"data_dir": None})
    keys = experiment.model_dump(mode="json", include=set(CARRIED), exclude_defaults=True)
    for key in (key for choice in folder.choices() for key in choice.keys):
        block, _, leaf = key.partition(".")
        keys.get(block, {}).pop(leaf, None) if leaf else keys.pop(block, None)
    return keys


@contextmanager
def _quietly() -> Iterator[None]:
    """What there is to say of the table has been said."""
    logging.disable(logging.WARNING)
    try:
        yield
    finally:
        logging.disable(logging.NOTSET)
