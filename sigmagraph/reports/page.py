"""One HTML page that shows a run and needs nothing else. The templates escape every text."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import jinja2

from sigmagraph.graph.paths import name_of
from sigmagraph.graph.routes import LIKELIHOOD, kind_of
from sigmagraph.reports import charts
from sigmagraph.reports.correspondences import Correspondences, is_unlike
from sigmagraph.reports.examples import Error, round_trips, worst_errors
from sigmagraph.reports.scored import ScoredRun, duration, title_of
from sigmagraph.reports.scores import (
    Scale,
    ScoreTables,
    latent_scores,
    mean_of,
    scale_of,
    training_pairs,
)
from sigmagraph.runs.folder import RunFolder
from sigmagraph.runs.run import Run

MOST_ARROWS = 20  # more of them hide each other, and the table of edges says it all


def page_of(run: Run, correspondences: Correspondences) -> str:
    """The page's HTML."""
    folder = RunFolder(run.path)
    scored, spec = ScoredRun(folder), folder.spec()
    scale = scale_of(scored, word_list=spec.model.kind == "aligner")
    tables, graph, picture = ScoreTables.of(scored, scale), spec.graph(), None
    if len(graph.edges) <= MOST_ARROWS:
        counted = scored.info.rows or scored.info.draws  # not every run has counted its rows
        paired = [hop for hop in graph.edges if counted.get(name_of(hop))]
        values = {hop: score.value for hop, score in tables.edges.items()}
        picture = charts.scored_graph(graph, values, paired, scale)
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"thousands": "{:,.0f}".format, "mean": mean_of}
    environment.tests["changes"] = lambda law: law.source != law.outcome
    environment.tests["unlike"] = lambda law: is_unlike(law.source, law.outcome)
    return environment.get_template("page.html").render(
        title=title_of(folder),
        info=scored.info,
        time=duration(scored.seconds),
        split="test" if scored.split == "test" else "validation",
        languages=run.languages,
        scale=scale,
        colours=partial(charts.colours, scale),
        tables=tables,
        latent=latent_scores(scored),
        pairs=partial(training_pairs, scored),
        graph=picture,
        errors=_errors(scored),
        correspondences=correspondences,
        figures=_figures(scored, scale),
        trips=dict(round_trips(run, scored)),
        choices=folder.choices(),
    )


def _errors(run: ScoredRun) -> dict[str, list[Error]]:
    """The worst errors of the routes of one hop, under their headings."""
    direct = [path for path in run.scores if not path.pivots and run.has_outputs]
    direct = [path for path in direct if "many_to_one" not in run.scores[path]]  # any name is right
    groups = {
        "From several sources": [path for path in direct if path.is_multi_source],
        "From one source": [path for path in direct if not path.is_multi_source],
    }
    return {heading: worst_errors(run, paths) for heading, paths in groups.items() if paths}


def _figures(run: ScoredRun, scale: Scale) -> dict[str, str]:
    """The charts of training, under their captions."""
    history, figures = run.folder.history(), {}
    kinds: dict[str, list[str]] = {}
    explaining = set(map(name_of, run.folder.spec().explaining))
    for name in sorted(run.info.draws) if history else ():
        kinds.setdefault(LIKELIHOOD if name in explaining else kind_of(name), []).append(name)
    if len(kinds) > 1:
        figures["Schedule"] = charts.shares(history, kinds)
    metric = "chrf" if scale.metric == "chrf" else "sentence_accuracy"
    if validated := _routes_under(f"valid/{metric}/", history):
        label = "chrF" if metric == "chrf" else "sentence accuracy"
        figures["Validation"] = charts.curves(history, f"valid/{metric}/", validated, label)
    for kind, names in kinds.items():
        figures[f"Loss: {kind}"] = charts.curves(history, "loss/", names, "loss per token")
    return figures


def _routes_under(prefix: str, history: charts.History) -> Sequence[str]:
    return sorted(
        {k.removeprefix(prefix) for record in history for k in record if k.startswith(prefix)}
    )
