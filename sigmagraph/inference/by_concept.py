"""A table whose rows may be concepts, which is filled and checked set by set."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from sigmagraph.comparison.concepts import Cells, Membership, sets_of
from sigmagraph.data.io.rows import Label, first_texts
from sigmagraph.inference.filling import Guess, Place
from sigmagraph.inference.inputs import ParsedTable

MOST = 0.6  # of a row's languages. A word that stands apart from so many is worth a look.
REPLACED = 0.1  # of the concepts, which must have several sets to show how words are replaced


class Sets:
    """A table's cognate sets: its rows, or those found in them with the `teaching` rows' help."""

    def __init__(self, table: ParsedTable, teaching: Sequence[tuple[Label, Cells]] | None) -> None:
        self._table, self._teaching, labels = table, teaching or (), table.labels
        parts = [([number], row) for number, row in enumerate(table.answers)]
        if teaching is not None:
            parts = [part[:2] for part in sets_of(table.answers, labels, teaching)]
        self.answers = [words for _, words in parts]
        self.known = first_texts(self.answers)
        self.labels = [labels[rows[0]] for rows, _ in parts]
        self._origins = [rows for rows, _ in parts]
        self._of_rows: dict[int, list[int]] = {}
        self._of_concepts: dict[object, list[int]] = {}
        for number, (rows, words) in enumerate(parts):
            for row in rows if words else ():
                self._of_rows.setdefault(row, []).append(number)
            if words:
                self._of_concepts.setdefault(self._concept(rows[0]), []).append(number)
        self._is_list = teaching is not None or any("" in label.codes for label in labels[:1])

    def likeliest(self, row: int, name: str) -> tuple[int, float | None] | None:
        """The set for a gap, and if the list can tell, the chance that its word is in that."""
        if not ((own := self._of_rows.get(row, ())) and self._membership):
            return (own[0], None) if own else None
        sets = self._of_concepts.get(self._concept(row), own)
        chances = self._membership.chances(name, [set(self.answers[n]) for n in sets])
        chance, best = max(
            ((c, -n) for c, n in zip(chances, sets, strict=True) if n in own), default=(0, -own[0])
        )
        has_word = any(name in self.answers[number] for number in sets)
        return -best, chance * (self._membership.synonyms if has_word else 1)

    def to_check(self) -> list[dict[str, list[str]]]:
        """The sets, where a lone word has joined one that most of its row is in."""
        rows = list(map(dict, self.answers))
        for row, numbers in self._of_rows.items():
            largest = max(numbers, key=lambda number: len(self.answers[number]))
            if len(rows[largest]) >= max(2, MOST * len(self._table.answers[row])):
                for lone in (self.answers[n] for n in numbers if len(self.answers[n]) == 1):
                    rows[largest] = lone | rows[largest]
        return rows

    def in_the_table(self, doubts: Sequence[Guess]) -> Iterator[Guess]:
        """Doubts about those sets, with the rows in which their words stand."""
        for doubt in doubts:
            rows = (n for n in self._origins[doubt.row] if doubt.language in self._table.answers[n])
            member = self._is_list and doubt.language in self.answers[doubt.row]
            verdict = "irregular" if member and doubt.verdict == "unrelated" else doubt.verdict
            yield replace(doubt, row=next(rows, self._origins[doubt.row][0]), verdict=verdict)

    def place(self, guess: Guess) -> Place:
        """The set that a guess about the table was made from: of a doubted word, the largest."""
        if guess.language in self._table.known[guess.row]:
            return max(self._of_rows[guess.row], key=lambda n: len(self.answers[n])), guess.language
        return (self.likeliest(guess.row, guess.language) or (0,))[0], guess.language

    def _concept(self, row: int) -> object:
        return self._table.labels[row].concept or row

    @cached_property
    def _membership(self) -> Membership | None:
        concepts = [[set(self.answers[n]) for n in sets] for sets in self._of_concepts.values()]
        others: dict[str, list[set[str]]] = {}
        for label, words in (
            row for row in self._teaching if row[0].concept not in self._of_concepts
        ):
            others.setdefault(label.concept, []).append(set(words))
        concepts += [sets for concept, sets in others.items() if concept]
        several = sum(len(sets) > 1 for sets in concepts)
        return (
            Membership(concepts) if self._is_list and several > REPLACED * len(concepts) else None
        )
