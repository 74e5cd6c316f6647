"""Results as tables for people."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from math import inf
from statistics import fmean
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from sigmagraph.evaluation.metrics import METRICS, overall_of
from sigmagraph.graph.paths import Path
from sigmagraph.reports.scored import VOTES, group_of

MOST_ROWS = 40  # of a table, unless everything is asked for
BASELINES = "copying", "nearest"
OVERLAP = "looked up", "seen", "unseen"


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]], words: int = 1) -> None:
    """The first `words` columns are text and the rest figures. Nothing is cut to fit."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for place, title in enumerate(header):
        table.add_column(Text(title), justify="left" if place < words else "right")
    for row in rows:
        table.add_row(*map(Text, row))
    Console(width=10_000).print(table)
    print()


def print_plan(summary: Mapping[str, Any], everything: bool = False) -> None:
    """A dry run. Of a long list of languages or corpora the first, and routes by their kind."""
    summary = dict(summary)
    notes = []
    for part in () if everything else ("languages", "corpora"):
        if (more := len(summary[part]) - MOST_ROWS) > 0:
            summary[part] = dict(islice(summary[part].items(), MOST_ROWS))
            notes.append(f"{more:,} more {part}")
    if len(routes := summary["routes"]) > MOST_ROWS and not everything:
        summary["routes"] = _by_kind(routes)
        notes.append("each route")
    cells = None if everything else 4
    print_table(
        ["language", "tokenizer", "vocabulary", "longest", "unknown tokens"],
        (
            [
                *(name, about["tokenizer"], f"{about['vocabulary']:,}", str(about["longest"])),
                ", ".join(f"{rate:.1%} {split}" for split, rate in about["unknown_rate"].items()),
            ]
            for name, about in summary["languages"].items()
        ),
        words=2,
    )
    print_table(
        ["corpus", "split", "first row", "rows"],
        (
            [
                *(name, corpus["split"]),
                "\n".join(
                    f"{key}: {_short(text)}"
                    for key, text in islice(corpus["first_row"].items(), cells)
                )
                + "\n…" * (len(corpus["first_row"]) > (cells or inf)),
                f"{corpus['rows']:,}",
            ]
            for name, corpus in summary["corpora"].items()
        ),
        words=3,
    )
    print_table(
        ["route", "kind", "estimator", "rows", "share at first", "at last"],
        (
            [
                name,
                r["kind"],
                r["estimator"] or "",
                f"{r['rows']:,}",
                f"{r['first_share']:.1%}",
                f"{r['share']:.1%}",
            ]
            for name, r in summary["routes"].items()
        ),
        words=3,
    )
    if notes:
        print(f"--all also shows {' and '.join(notes)}.")


def _by_kind(routes: Mapping[str, Mapping[str, Any]]) -> dict[str, dict[str, Any]]:
    """One line for all the routes of a kind and an estimator, with the most rows that one has."""
    groups: dict[tuple[str, str], list[Mapping[str, Any]]] = {}
    for route in routes.values():
        groups.setdefault((route["kind"], route["estimator"]), []).append(route)
    return {
        f"{len(alike):,} routes" + " " * number: {
            **max(alike, key=lambda route: route["rows"]),
            **{key: sum(route[key] for route in alike) for key in ("first_share", "share")},
        }
        for number, alike in enumerate(groups.values())
    }


def _short(text: str) -> str:
    return text if len(text) <= 40 else text[:39] + "…"


def _summary(routes: Mapping[str, Mapping[str, Any]]) -> dict[str, Mapping[str, Any]]:
    """The multi-source routes if they are few, and the mean, best and worst of each kind."""
    kinds: dict[str, list[str]] = {}
    for name in routes:
        kinds.setdefault(group_of(Path.named(name)), []).append(name)
    shown: dict[str, Mapping[str, Any]] = {}
    for kind, names in kinds.items():
        if not (Path.named(names[0]).is_multi_source and len(names) <= MOST_ROWS):
            ranked = sorted(names, key=lambda name: overall_of(routes[name]))
            shown |= {
                f"best: {ranked[-1]}": routes[ranked[-1]],
                f"worst: {ranked[0]}": routes[ranked[0]],
            }
        else:
            shown |= {name: routes[name] for name in names}
        alike = [routes[name] for name in names]
        means = {
            m: fmean(s[m] for s in alike)
            for m in (*METRICS, *BASELINES, "rows", "looked_up", "seen")
            if all(m in s for s in alike)
        }
        shown[f"mean of {len(alike):,} {kind}"] = means | {"grounded": True, "intervals": {}}
    return shown


def _overlap(scores: Mapping[str, Any]) -> list[str]:
    others = scores.get("unseen", {}).get("sentence_accuracy")
    shares = scores.get("looked_up"), scores.get("seen"), others
    return ["" if share is None else f"{share:.3f}" for share in shares]


def print_report(
    report: Mapping[str, Mapping[str, Any]], intervals: bool = False, everything: bool = False
) -> None:
    """The scores of routes and of round trips, as two tables. A long one is summarised."""
    every = [scores for section in report.values() for scores in section.values()]
    multi_source = sum(Path.named(name).is_multi_source for name in report["routes"])
    if short := not everything and (len(every) > MOST_ROWS or multi_source > 3):
        report = {section: _summary(routes) for section, routes in report.items()}

    def cell(scores: Mapping[str, Any], name: str) -> str:
        form = f".{METRICS[name].digits}f"
        ends = scores["intervals"].get(name) if intervals else None
        interval = f" [{ends[0]:{form}}, {ends[1]:{form}}]" if ends else ""
        return f"{scores[name]:{form}}{interval}" if name in scores else ""

    for section, title in ("routes", "route"), ("round_trips", "round trip"):
        if report[section]:
            shown = [name for name in METRICS if any(name in s for s in report[section].values())]
            simple = [
                name for name in BASELINES if any(name in s for s in report[section].values())
            ]
            overlap = list(OVERLAP) * any(s.get("seen") for s in report[section].values())
            print_table(
                [title, "rows", *(METRICS[m].heading for m in shown), *simple, *overlap],
                (
                    [
                        name + ("" if scores["grounded"] else " *"),
                        f"{scores['rows']:,.0f}",
                        *(cell(scores, metric) for metric in shown),
                        *(f"{scores[name]:.3f}" if name in scores else "" for name in simple),
                        *_overlap(scores)[: len(overlap)],
                    ]
                    for name, scores in report[section].items()
                ),
            )
    if any(BASELINES[0] in scores for scores in every):
        print("copying and nearest: the sentence accuracy of the source, and of the nearest pair.")
    if any(scores.get("seen") for scores in every):
        print(
            "seen: the share of the rows that were looked up, or whose source training paired with "
            "the target or the first pivot.\nunseen: the sentence accuracy on the other rows."
        )
    if edges := sorted({edge for scores in every for edge in scores.get("fell_back", ())}):
        print(f"Fell back to the weights from pairs alone: {', '.join(edges[:MOST_ROWS])}")
    if any("-*-" in name for name in report["routes"]):
        print(VOTES)
    if multi_source and any(name.startswith("*") for name in report["routes"]):
        print("*-x is x from all the other cells of its row.")
    if short:
        print(f"--all shows each of the {len(every):,} routes.")
    if not all(scores["grounded"] for scores in every):
        print("* uses an edge that is not grounded: no pairs taught it, directly or through others")
    for name, why in sorted({note for scores in every for note in scores.get("notes", {}).items()}):
        print(f"{METRICS[name].heading} is left out where {why}.")
    if intervals:
        print("In brackets: 95% bootstrap intervals.")
        signed = {f"{m}: {s}" for scores in every for m, s in scores["signatures"].items()}
        for line in sorted(signed):
            print(line)
