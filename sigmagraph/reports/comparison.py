"""Routes against settings: the mean and spread over seeds, and a paired test against a baseline."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean, stdev
from typing import Any

import numpy as np

from sigmagraph.errors import UserError, unknown
from sigmagraph.evaluation.metrics import METRICS, kind_of
from sigmagraph.graph.paths import Path
from sigmagraph.reports.scored import VOTES, ScoredRun, duration, group_of
from sigmagraph.reports.settings import Setting
from sigmagraph.reports.significance import paired_difference, row_effects

log = logging.getLogger(__name__)

MEAN, UNSEEN = "mean", ", unseen rows"
MOST_ROUTES = 40  # in a table, unless all are asked for


@dataclass(frozen=True)
class Cell:
    """A setting's score on a route, or on the mean of several."""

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
    seconds: float = 0.0  # that a run trained, on average
    seen: float = 0.0  # the share of the rows that were looked up, or whose source training paired
    unseen: float | None = None  # the mean on the other rows, if there are both kinds
    fell_back: int = 0  # runs in which one of its edges kept the weights from pairs alone
    grounded: bool = True  # whether pairs taught its edges in every run


@dataclass(frozen=True)
class Comparison:
    """One metric of several settings, for each route and for means of routes."""

    metric: str
    settings: Sequence[Setting]
    baseline: Setting
    routes: list[Path]
    cells: list[Cell]
    means: list[Cell]  # over the routes that every run has; of many routes, also by their kind
    seconds: dict[str, float]  # by setting

    @classmethod
    def of(cls, settings: Sequence[Setting], baseline: Setting, metric: str) -> "Comparison":
        """Read the runs' scores, and test each setting against the baseline."""
        known = check_metric(metric)
        runs = {setting.name: list(map(ScoredRun, setting.runs)) for setting in settings}
        everyone = [run for group in runs.values() for run in group]
        if len({run.split for run in everyone}) > 1:
            raise UserError(
                "some of these runs were scored on test rows and some on validation rows"
            )
        kinds = {w: kind_of(run.languages[w.target]) for run in everyone for w in run.scores}
        routes = [path for path, kind in kinds.items() if kind in METRICS[metric].scores]
        if kinds and not routes:
            suited = (name for name in known if set(METRICS[name].scores) & set(kinds.values()))
            raise UserError(f"{metric} scores none of these routes. Try --metric {next(suited)}")
        common = [path for path in routes if all(path in run.scores for run in everyone)]
        groups: dict[str, list[Path]] = {}
        for path in common if len(routes) > MOST_ROUTES else ():
            groups.setdefault(f"{MEAN} of {group_of(path)}", []).append(path)
        # Copying wins any round trip, so those count only where there is nothing else.
        common = [path for path in common if not path.is_round_trip] or common
        # Nobody would take an edge that nothing taught, so beating it is no gain.
        common = [
            p for p in common if all(r.scores[p].get("grounded", True) for r in everyone)
        ] or common
        groups = (groups if len(groups) > 1 else {}) | ({MEAN: common} if common else {})
        scorer = _Scorer(runs, baseline.name, metric)
        cells = [cell for path in routes for cell in scorer.cells(path.name, [path])]
        means = [cell for label, paths in groups.items() for cell in scorer.cells(label, paths)]
        for name in scorer.unpaired:
            log.warning(f"{name} was not scored on the baseline's rows, so it has no paired test")
        seconds = {name: fmean(run.seconds for run in group) for name, group in runs.items()}
        return cls(metric, settings, baseline, routes, cells, means, seconds)

    def shown(self, everything: bool = False) -> list[Cell]:
        """The cells of the table. Of many routes it has the multi-source ones, if those are few."""
        routes = self.routes
        if len(routes) > MOST_ROUTES and not everything:
            routes = [path for path in routes if path.is_multi_source]
            routes = routes if len(routes) <= MOST_ROUTES else []
        names = {path.name for path in routes}
        return [cell for cell in self.cells if cell.route in names] + self.means

    def table(self, everything: bool = False) -> tuple[list[str], list[list[str]]]:
        """A header, a row for each route and mean, and a row for the time."""
        digits, shown = METRICS[self.metric].digits, self.shown(everything)
        texts = {(cell.route, cell.setting): _formatted(cell, digits) for cell in shown}
        header = [
            f"{_shortened(setting.name)} ({len(setting.runs)} run{'s' * (len(setting.runs) > 1)}"
            f"{', baseline' * (setting is self.baseline and len(self.settings) > 1)})"
            for setting in self.settings
        ]
        overlapping = {cell.route for cell in shown if cell.seen}
        for cell in (cell for cell in shown if cell.route in overlapping):
            others = cell.unseen if cell.seen else cell.mean
            text = "none" if others is None else f"{others:.{digits}f}"
            texts[cell.route + UNSEEN, cell.setting] = f"{text} ({cell.seen:.1%} were seen)"
        rows = [
            [label, *(texts.get((label, setting.name), "") for setting in self.settings)]
            for route in dict.fromkeys(cell.route for cell in shown)
            for label in (route, route + UNSEEN)[: 1 + (route in overlapping)]
        ]
        return ["route", *header], [*rows, ["training time", *map(duration, self.seconds.values())]]

    def legend(self, everything: bool = False) -> str:
        """How to read the table."""
        lines = [f"{self.metric.replace('_', ' ')}: mean ± standard deviation over runs."]
        others = [setting for setting in self.settings if setting is not self.baseline]
        if others:
            lines += [
                "Then the difference from the baseline, with a 95% interval and a p-value that "
                "count the luck of rows and of seeds."
            ]
        if len(self.baseline.runs) == 1 and any(len(setting.runs) == 1 for setting in others):
            lines += ["With one run on each side only rows count: add seeds to trust a difference."]
        if any(cell.seen for cell in self.shown(everything)):
            lines += [
                "A row is seen if it was looked up, or if training paired its source with the "
                "target or the first pivot."
            ]
        if any(cell.fell_back for cell in self.shown(everything)):
            lines += [
                "In a run that fell back, an edge was better from pairs alone, and stayed so."
            ]
        if any(path.is_vote for path in self.routes):
            lines += [VOTES]
        if not self.means:
            lines += ["There is no mean, since no route is in every run."]
        elif len(self.cells) < len(self.routes) * len(self.settings):
            lines += ["The mean is over the routes that every run has."]
        if self.means and self.means[-1].grounded and not all(c.grounded for c in self.cells):
            lines += ["The mean leaves out a route that no pairs grounded in some run."]
        if len(self.routes) > MOST_ROUTES and not everything:
            lines += [f"--all shows each of the {len(self.routes):,} routes, as compare.csv does."]
        return "\n".join(lines)


def check_metric(metric: str) -> list[str]:
    """Refuse a metric that runs cannot be compared by, and give those that they can."""
    if metric not in (known := [name for name in METRICS if not METRICS[name].forced]):
        raise UserError(unknown("metric", metric, known))
    return known


def _shortened(setting: str) -> str:
    """A setting's name without the middle of a long value, such as a list of many languages."""
    return " ".join(w if len(w) <= 80 else f"{w[:45]}…{w[-15:]}" for w in setting.split(" "))


def _formatted(cell: Cell, digits: int) -> str:
    text, signed = f"{cell.mean:.{digits}f}", f"+z.{digits}f"
    if cell.spread is not None:
        text += f" ± {cell.spread:.{digits}f}"
    if cell.p_value is not None:
        text += f"  {cell.difference:{signed}} [{cell.low:{signed}}, {cell.high:{signed}}]"
        text += " p<0.001" if cell.p_value < 0.001 else f" p={cell.p_value:.3f}"
    text += "  not grounded" * (not cell.grounded)
    return text + f"  {cell.fell_back} of {cell.runs} fell back" * bool(cell.fell_back)


class _Scorer:
    """Makes the cells of a table's row, and notes the settings that it could not test."""

    def __init__(self, runs: Mapping[str, list[ScoredRun]], baseline: str, metric: str) -> None:
        self._runs, self._baseline, self._metric = runs, baseline, metric
        self._effects: dict[tuple[ScoredRun, Path], np.ndarray] = {}
        self.unpaired: dict[str, None] = {}

    def cells(self, label: str, paths: Sequence[Path]) -> list[Cell]:
        """Each setting's mean over these routes, if it has them."""
        having = {
            name: [run for run in runs if all(path in run.scores for path in paths)]
            for name, runs in self._runs.items()
        }
        base, cells = having[self._baseline], []
        for name, scored in having.items():
            if not scored:
                continue
            values = [self._score(run, paths) for run in scored]
            spread = stdev(values) if len(values) > 1 else None
            ratio = fmean(run.info.supervision_ratio for run in scored)
            seconds = fmean(run.seconds for run in scored)
            cell = Cell(label, name, len(scored), fmean(values), spread, ratio, seconds=seconds)
            cell = self._explained(cell, [[run.scores[path] for path in paths] for run in scored])
            if base and scored is not base:
                if all(run.rows(p) == base[0].rows(p) for p in paths for run in scored + base[1:]):
                    scores = (self._by_row(group, paths, base[0]) for group in (scored, base))
                    cell = replace(cell, **paired_difference(*scores)._asdict())
                else:
                    self.unpaired[name] = None
            cells.append(cell)
        return cells

    def _explained(self, cell: Cell, runs: list[list[dict[str, Any]]]) -> Cell:
        """The cell with what its score owes to the training pairs, from each run's routes."""
        routes = [route for run in runs for route in run]
        seen = fmean(route.get("seen", 0) for route in routes)
        others = [route.get("unseen", route).get(self._metric) for route in routes]
        return replace(
            cell,
            seen=seen,
            unseen=fmean(others) if seen and None not in others else None,
            fell_back=sum(any(route.get("fell_back") for route in run) for run in runs),
            grounded=all(route.get("grounded", True) for route in routes),
        )

    def _score(self, run: ScoredRun, paths: Sequence[Path]) -> float:
        return fmean(run.score(path, self._metric) for path in paths)

    def _by_row(self, runs: list[ScoredRun], paths: Sequence[Path], base: ScoredRun) -> np.ndarray:
        """[runs, rows]: scores whose mean over the rows is each run's mean over the routes.

        Routes share rows, so a hard row is one piece of bad luck and not one for each route.
        """
        effects = np.zeros((len(runs), len(base.evaluation_set.rows)))
        used = np.zeros(effects.shape[1], bool)
        for path in paths:
            places = base.places(path)
            used[places] = True
            effects[:, places] += np.array([self._effect(run, path) for run in runs]) / len(places)
        means = np.array([[self._score(run, paths)] for run in runs])
        return np.asarray(means + effects[:, used] * used.sum() / len(paths))

    def _effect(self, run: ScoredRun, path: Path) -> np.ndarray:
        if (run, path) not in self._effects:
            self._effects[run, path] = row_effects(run.statistics(path, self._metric))
        return self._effects[run, path]
