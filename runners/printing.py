"""Results as tables for people, or as JSON."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text


def print_json(value: Any) -> None:
    print(json.dumps(value, ensure_ascii=False), flush=True)


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]], words: int = 1) -> None:
    """The first `words` columns are text and the rest figures. Nothing is cut to fit."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for place, title in enumerate(header):
        table.add_column(Text(title), justify="left" if place < words else "right")
    for row in rows:
        table.add_row(*map(Text, row))
    Console(width=10_000).print(table)
    print()


def print_plan(summary: Mapping[str, Any]) -> None:
    print_table(
        ["language", "tokenizer", "vocabulary", "longest", "unknown tokens"],
        (
            [
                *(name, each["tokenizer"], f"{each['vocabulary']:,}", str(each["longest"])),
                ", ".join(f"{rate:.1%} {split}" for split, rate in each["unknown_rate"].items()),
            ]
            for name, each in summary["languages"].items()
        ),
        words=2,
    )
    print_table(
        ["corpus", "split", "first row", "rows"],
        (
            [
                *(name, each["split"]),
                "\n".join(f"{key}: {_short(text)}" for key, text in each["first_row"].items()),
                f"{each['rows']:,}",
            ]
            for name, each in summary["corpora"].items()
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


def _short(text: str) -> str:
    return text if len(text) <= 40 else text[:39] + "…"


_METRICS = {
    "sentence_accuracy": ("sentences", ".3f"),
    "token_accuracy": ("tokens", ".3f"),
    "teacher_forced_token_accuracy": ("forced", ".3f"),
    "bleu": ("BLEU", ".1f"),
    "chrf": ("chrF", ".1f"),
    "cer": ("CER", ".3f"),
}


def print_report(report: Mapping[str, Mapping[str, Any]], intervals: bool = False) -> None:
    def cell(scores: Mapping[str, Any], metric: str, form: str) -> str:
        if metric not in scores:
            return ""
        low, high = scores["intervals"][metric]
        return f"{scores[metric]:{form}}" + (f" [{low:{form}}, {high:{form}}]" if intervals else "")

    for section, title in ("routes", "route"), ("round_trips", "round trip"):
        if report[section]:
            shown = {
                m: how
                for m, how in _METRICS.items()
                if any(m in s for s in report[section].values())
            }
            print_table(
                [title, "rows", *(heading for heading, _ in shown.values())],
                (
                    [
                        name + ("" if scores["grounded"] else " *"),
                        f"{scores['rows']:,}",
                        *(cell(scores, metric, form) for metric, (_, form) in shown.items()),
                    ]
                    for name, scores in report[section].items()
                ),
            )
    every = [scores for section in report.values() for scores in section.values()]
    if not all(scores["grounded"] for scores in every):
        print("* uses an edge that is not grounded: no pairs taught it, directly or through others")
    if intervals:
        print("In brackets: 95% bootstrap intervals.")
        for line in sorted({f"{m}: {s}" for each in every for m, s in each["signatures"].items()}):
            print(line)
