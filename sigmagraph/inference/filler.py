"""What a run can say of one table: its gaps, its likely mistakes, and the evidence for a guess."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

from sigmagraph.comparison.evidence import Evidence, evidence_for
from sigmagraph.errors import UserError
from sigmagraph.inference.by_concept import Sets
from sigmagraph.inference.filling import Guess, applicable, doubts_about, guesses_for, worth_asking
from sigmagraph.inference.inputs import ParsedTable
from sigmagraph.inference.routing import Router
from sigmagraph.inference.system import System

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Filler:
    """Works on the table's cognate sets, and answers in terms of its rows."""

    system: System
    router: Router
    table: ParsedTable
    sets: Sets

    def fill(self, every_cell: bool) -> list[Guess]:
        system, router, sets, gaps = self.system, self.router, self.sets, self.table.gaps
        gaps = gaps if every_cell else applicable(system, router, self.table.known, gaps)
        asked = {gap: found for gap in gaps if (found := sets.likeliest(*gap))}
        places = list(dict.fromkeys((found[0], gap[1]) for gap, found in asked.items()))
        made = {(g.row, g.language): g for g in guesses_for(system, router, sets.known, places)}
        guesses = [
            replace(made[number, name], row=row, has_cognate=chance)
            for (row, name), (number, chance) in asked.items()
            if (number, name) in made
        ]
        if left := len(gaps) - len(guesses):
            log.warning(f"{left:,} gaps stay, since no cell of their rows leads to their language")
        return self._labelled(guesses)

    def ask(self, guesses: Sequence[Guess], most: int) -> list[Guess]:
        # A speaker who has given a word for a concept may well have no other.
        rows = zip(self.table.labels, self.table.known, strict=True)
        given = {(label.concept, name) for label, row in rows for name in row if label.concept}
        new = [g for g in guesses if (g.concept, g.language) not in given]
        ranked = worth_asking(self.system, self.router, self.table.known, new, most)
        others = [g for g in guesses if (g.concept, g.language) in given]
        return (ranked + sorted(others, key=lambda guess: guess.probability))[:most]

    def check(self) -> list[Guess]:
        doubts = doubts_about(self.system, self.router, self.sets.to_check())
        return self._labelled(list(self.sets.in_the_table(doubts)))

    def explain(self, guesses: Sequence[Guess]) -> list[Evidence]:
        if any(self.router.inflection(guess.language) for guess in guesses):
            raise UserError("only a guess from related words can be explained, and no inflection")
        cells = [(*self.sets.place(guess), guess.text) for guess in guesses]
        return list(evidence_for(self.sets.known, self.sets.labels, cells)) if cells else []

    def _labelled(self, guesses: Sequence[Guess]) -> list[Guess]:
        named = ((guess, self.table.labels[guess.row]) for guess in guesses)
        return [replace(g, concept=of.concept, cognate_set=of.cognate_set) for g, of in named]
