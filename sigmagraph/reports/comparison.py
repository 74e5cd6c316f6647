"""Routes against settings: the mean and spread over seeds, and a paired test against a baseline."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean, stdev

from sigmagraph.errors import UserError, unknown
from sigmagraph.evaluation.bootstrap import paired_difference
from sigmagraph.evaluation.metrics import METRICS, Outputs, Statistics
from sigmagraph.graph.paths import walk_of
from sigmagraph.reports.settings import Setting
from sigmagraph.runs.folder import RunFolder

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Cell:
    route: str
    setting: str
    runs: int
    mean: float
    spread: float | None  # the standard deviation over the runs
    supervision_ratio: float
    # Against the baseline, with a 95% interval; None where there is nothing to pair it with.
    difference: float | None = None
    low: float | None = None
    high: float | None = None
    p_value: float | None = None


@dataclass(frozen=True)
class Comparison:
    metric: str
    settings: Sequence[Setting]
    baseline: Setting
    cells: list[Cell]

    @classmethod
    def of(cls, settings: Sequence[Setting], baseline: Setting, metric: str) -> "Comparison":
        if metric not in (known := [name for name, each in METRICS.items() if not each.forced]):
            raise UserError(unknown("metric", metric, known))
        runs = {each.name: list(map(_Scored, each.runs)) for each in settings}
        everyone = [run for each in runs.values() for run in each]
        if len({run.split for run in everyone}) > 1:
            raise UserError(
                "some of these runs were scored on test rows and some on validation rows"
            )
        cells, unpaired = [], []
        for route in dict.fromkeys(route for run in everyone for route in run.scores):
            having = {name: [r for r in each if route in r.scores] for name, each in runs.items()}
            base = having[baseline.name]
            base_tallies = [run.statistics(route, metric) for run in base]
            for name, own in having.items():
                if not own:
                    continue
                values = [run.scores[route][metric] for run in own]
                spread = stdev(values) if len(values) > 1 else None
                ratio = fmean(run.supervision_ratio for run in own)
                cell = Cell(route, name, len(own), fmean(values), spread, ratio)
                if base and own is not base:
                    if all(run.rows(route) == base[0].rows(route) for run in [*own, *base]):
                        statistics = [run.statistics(route, metric) for run in own]
                        cell = replace(cell, **paired_difference(statistics, base_tallies))
                    else:
                        unpaired.append(name)
                cells.append(cell)
        for name in dict.fromkeys(unpaired):
            log.warning(f"{name} was not scored on the baseline's rows, so it has no paired test")
        return cls(metric, settings, baseline, cells)

    def table(self) -> tuple[list[str], list[list[str]]]:
        """A header, and a row for each route."""
        digits = METRICS[self.metric].digits
        cells = {(each.route, each.setting): _worded(each, digits) for each in self.cells}
        header = [
            f"{each.name} ({len(each.runs)} run{'s' * (len(each.runs) > 1)}"
            f"{', baseline' * (each is self.baseline and len(self.settings) > 1)})"
            for each in self.settings
        ]
        return ["route", *header], [
            [route, *(cells.get((route, each.name), "") for each in self.settings)]
            for route in dict.fromkeys(each.route for each in self.cells)
        ]

    @property
    def legend(self) -> str:
        return (
            f"{self.metric.replace('_', ' ')}: mean ± standard deviation over runs, then the "
            "difference from the baseline with its 95% paired bootstrap interval over the rows."
        )


def _worded(cell: Cell, digits: int) -> str:
    text, signed = f"{cell.mean:.{digits}f}", f"+.{digits}f"
    if cell.spread is not None:
        text += f" ± {cell.spread:.{digits}f}"
    if cell.difference is not None:
        text += f"  {cell.difference:{signed}} [{cell.low:{signed}}, {cell.high:{signed}}]"
        text += f" p={cell.p_value:.3f}"
    return text


class _Scored:
    """A run's scores, and the rows and translations behind them."""

    def __init__(self, folder: RunFolder) -> None:
        results = folder.results()
        self.split, self.supervision_ratio = results["split"], folder.info().supervision_ratio
        self.scores = results["routes"] | results["round_trips"]
        self._exam, self._languages = folder.evaluation_set(self.split), folder.languages()
        self._outputs = folder.read("translations.json")

    def rows(self, route: str) -> tuple[list[str], list[list[str]]]:
        names = walk_of(route)
        return self._exam.between(names[0], names[-1])

    def statistics(self, route: str, metric: str) -> Statistics:
        scored = self._outputs[route], self.rows(route)[1], self._languages[walk_of(route)[-1]]
        return METRICS[metric].measure(Outputs(*scored))
