"""Lists of guesses, for people and as JSON Lines."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass

from rich.cells import cell_len

from runners import cli
from runners.printing import print_table
from sigmagraph import Guess, UserError
from sigmagraph.comparison.evidence import Evidence, Parallel
from sigmagraph.data.io.grid import header_key
from sigmagraph.data.io.rows import Label
from sigmagraph.data.tables.long_sheet import LongSheet
from sigmagraph.data.tables.sheet import Sheet
from sigmagraph.errors import unknown
from sigmagraph.inference.inputs import ParsedTable

TITLES = {"ask": "worth asking", "check": "worth checking", "changed": "changed"}
OTHERS = 4  # cells of a row, in a table


def named(names: Sequence[str], table: ParsedTable) -> Callable[[int, str], bool]:
    """Whether a cell is in one of the named languages, and in a row of a named concept or set."""
    languages = {name for row in table.known for name in row} | {name for _, name in table.gaps}
    labels = {text for label in table.labels for text in label[:2] if text}
    keys = set(map(header_key, names))
    chosen, rows = ({n for n in some if header_key(n) in keys} for some in (languages, labels))
    for name in names:
        if header_key(name) not in map(header_key, chosen | rows):
            known = [*sorted(languages), *sorted(labels, key=str.isdecimal)]
            raise UserError(f"--explain: {unknown('name', name, known)}")
    return lambda row, name: (
        name in (chosen or languages) and (not rows or not rows.isdisjoint(table.labels[row][:2]))
    )


@dataclass(frozen=True)
class Listing:
    """Prints guesses with all that a person needs to find them, and to ask about them."""

    sheet: Sheet | LongSheet
    table: ParsedTable
    earlier: Mapping[tuple[int, str], str]  # the guesses before retraining

    def print_json(
        self, kind: str, guesses: Sequence[Guess], evidence: Sequence[Evidence] | None
    ) -> None:
        for number, guess in enumerate(guesses):
            cell = guess.row, guess.language
            record: dict[str, object] = {
                "list": kind,
                "place": self.sheet.place(*cell),
                "cell": self.sheet.text(*cell),
            }
            record |= vars(guess) | {"others": self._others(guess)}
            record |= {"earlier": self.earlier[cell]} if cell in self.earlier else {}
            cli.print_json(record | ({"evidence": asdict(evidence[number])} if evidence else {}))

    def print(
        self, kind: str, guesses: Sequence[Guess], evidence: Sequence[Evidence] | None
    ) -> None:
        if kind in TITLES:
            had = "was" if kind == "changed" else "has"
            header = [TITLES[kind], "concept", "set", "language", had, "guess", "others in the row"]
            rows = [self._row(kind, guess) for guess in guesses]
            kept = [n for n in range(len(header)) if n not in (1, 2) or any(r[n] for r in rows)]
            print_table([header[n] for n in kept], ([r[n] for n in kept] for r in rows), len(kept))
        for guess, reasons in zip(guesses, evidence or (), strict=False):
            self._explain(guess, reasons)

    def _row(self, kind: str, guess: Guess) -> list[str]:
        cell, others = (guess.row, guess.language), list(self._others(guess).items())
        had = self.earlier[cell] if kind == "changed" else self.sheet.text(*cell)
        shown = guess.text if kind == "check" else f"{guess.text} ({guess.probability:.0%})"
        beside = " | ".join(f"{name}: {text}" for name, text in others[:OTHERS])
        shown += f" ({guess.verdict})" * bool(guess.verdict)
        shown += "" if guess.has_cognate is None else f", if cognate ({guess.has_cognate:.0%})"
        named = self.sheet.place(*cell), guess.concept, guess.cognate_set, guess.language
        return [*named, had, shown, beside + " | …" * bool(others[OTHERS:])]

    def _others(self, guess: Guess) -> dict[str, str]:
        return {n: text for n, text in self.table.known[guess.row].items() if n != guess.language}

    def _explain(self, guess: Guess, evidence: Evidence) -> None:
        where = str(self.table.labels[guess.row]) or self.sheet.place(guess.row, guess.language)
        print(f"{where}, {guess.language}: {guess.text} ({guess.probability:.0%}) {guess.note}")
        rows = [[name, *(s or "-" for s in word)] for name, word in evidence.alignment.items()]
        widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
        for row in rows:
            print(
                "",
                *(s + " " * (w - cell_len(s)) for s, w in zip(row, widths, strict=True)),
                sep="  ",
            )
        for support in evidence.sounds:
            print(f"  {support.sound or '∅'}: {support.agree} sets for, {support.disagree} against")
            for sign, parallels in ("+", support.examples), ("-", support.counterexamples[:1]):
                for parallel in parallels:
                    print(f"      {sign} {_in_words(parallel)}")
        print()


def _in_words(parallel: Parallel) -> str:
    words = ", ".join(f"{name} {text}" for name, text in parallel.words.items())
    return ": ".join(filter(None, [str(Label(parallel.concept, parallel.cognate_set)), words]))
