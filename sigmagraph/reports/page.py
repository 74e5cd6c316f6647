"""One HTML page that shows a run and needs nothing else. The template escapes every text."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import jinja2

from sigmagraph.graph.paths import name_of
from sigmagraph.graph.routes import kind_of
from sigmagraph.reports import charts
from sigmagraph.runs.folder import RunFolder
from sigmagraph.runs.run import Run

SAMPLES = 4  # of each round trip
MOST_TRIPS = 12


class Trip(NamedTuple):
    source: str
    hidden: str
    back: str
    same: bool


def page_of(run: Run) -> str:
    folder = RunFolder(run.path)
    info, results, history = folder.info(), folder.results(), folder.history()
    graph = folder.spec().graph()
    # Where rows were not kept or training was stopped, validation is all that was measured.
    routes = results["routes"] if results["split"] else info.validation
    # Free text is hardly ever exact, so there sentence accuracy would show nothing.
    exact = max((each["sentence_accuracy"] for each in routes.values()), default=1) > 0.1
    scores = {
        name: each["sentence_accuracy"] if exact else each["chrf"] / 100
        for name, each in routes.items()
    }
    kinds: dict[str, list[str]] = {}
    for name in sorted(info.draws):
        kind = kind_of(name)
        kinds.setdefault(kind, []).append(name)
    prefix = "valid/sentence_accuracy/" if exact else "valid/chrf/"
    judged = sorted(
        {k.removeprefix(prefix) for each in history for k in each if k.startswith(prefix)}
    )
    metric = "sentence accuracy" if exact else "chrF / 100"
    figures = {"Schedule": charts.shares(history, kinds)} if kinds and history else {}
    if judged:
        figures["Validation"] = charts.curves(history, prefix, judged, metric.partition(" /")[0])
    for kind, names in kinds.items() if history else ():
        figures[f"Loss: {kind}"] = charts.curves(history, "loss/", names, "loss per token")
    direct = {hop: scores[name_of(hop)] for hop in graph.edges if name_of(hop) in scores}
    paired = [hop for hop in graph.edges if name_of(hop) in info.draws]
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    template = Path(__file__).with_name("page.html").read_text(encoding="utf-8")
    return environment.from_string(template).render(
        title=_title(folder),
        info=info,
        split={"test": "test"}.get(results["split"], "validation"),
        metric=metric,
        graph=charts.scored_graph(graph, direct, paired),
        languages=run.languages,
        matrix=_matrix(scores),
        colours=charts.colours,
        figures=figures,
        trips=dict(_round_trips(run, folder)),
    )


def _title(folder: RunFolder) -> str:
    if not folder.has("mlflow.json"):
        return folder.path.name
    label = folder.read("mlflow.json")
    return f"{label['experiment']} {label['name']}" if label["sweep"] else str(label["name"])


def _matrix(scores: Mapping[str, float]) -> dict[tuple[str, str], dict[str, Any]]:
    """For each source and target, the direct score and the best one through pivots."""
    cells: dict[tuple[str, str], dict[str, Any]] = {}
    for name, score in scores.items():
        source, *pivots, target = name.split("-")
        cell = cells.setdefault((source, target), {"direct": None, "pivoted": None})
        if not pivots:
            cell["direct"] = score
        elif cell["pivoted"] is None or score > cell["pivoted"]:
            cell |= {"pivoted": score, "via": ", ".join(pivots)}
    return cells


def _round_trips(run: Run, folder: RunFolder) -> Iterator[tuple[tuple[str, str], list[Trip]]]:
    spec, rows = (
        folder.spec(),
        folder.evaluation_set("test").rows + folder.evaluation_set("valid").rows,
    )
    learned = [hop for hop in folder.info().trained if hop not in spec.fixed]
    hops = [(a, b) for a, b in learned if (b, a) in learned and any(a in row for row in rows)]
    for source, hidden in hops[:: -(-len(hops) // MOST_TRIPS) or 1]:
        texts = [row[source][0] for row in rows if source in row]
        texts = texts[:: -(-len(texts) // SAMPLES)]
        found, same = run.search(texts, source, source, hidden), spec.languages[source].comparable
        yield (
            (source, hidden),
            [
                Trip(text, best.intermediate[0], best.text, same(text) == same(best.text))
                for text, (best, *_) in zip(texts, found, strict=True)
            ],
        )
