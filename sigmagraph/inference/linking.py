"""Answering each line with a line of a given list, or with none."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from rapidfuzz import fuzz, process

from sigmagraph.comparison.matching import MOST_KNOWN, Candidates, Match, match
from sigmagraph.comparison.sites import Split, Word, symbols_of
from sigmagraph.data.io.rows import first_texts
from sigmagraph.graph.budget import spaced
from sigmagraph.graph.paths import Path
from sigmagraph.inference.hypothesis import Hypothesis, Input
from sigmagraph.inference.translator import Translator

NONE = Hypothesis("", probability=0.0)
LEAST = 0.02  # the chance below which no line fits
NEAREST = 3  # lines to a translation, which the matching of words takes as candidates
RIVALS = 10  # lines, which show how near a wrong one comes
CHUNK = 256  # translations that are compared with the list at once


@dataclass(frozen=True)
class Linking:
    """Some distinct texts, which compete for the distinct lines `among`."""

    translator: Translator
    texts: Sequence[Input]
    among: Sequence[str]
    path: Path
    taught: bool  # by pairs. If not, the run may write a private code, and so has no say.

    def answers(self) -> list[Hypothesis]:
        """For each text."""
        splits = list(filter(None, map(self._split, range(2)))) if self.path.is_edge else []
        matches = self._as_words(splits) if len(splits) == 2 else self._by_likeness()
        answers = [NONE] * len(self.texts)
        for source, target, chance in (found for found in matches if found.probability >= LEAST):
            answers[source] = Hypothesis(self.among[target], probability=chance)
        return answers

    @cached_property
    def _translations(self) -> list[str]:
        return self.translator.best(self.texts, self.path)

    @cached_property
    def _pairs(self) -> list[tuple[str, str]]:
        rows, (source, target) = first_texts(self.translator.system.attested.rows), self.path.ends
        return [(row[source], row[target]) for row in rows if source in row and target in row]

    def _split(self, side: int) -> Split | None:
        texts = [*map(str, (self.texts, self.among)[side]), *(pair[side] for pair in self._pairs)]
        return symbols_of(self.translator.languages[self.path.ends[side]].options, texts)

    def _as_words(self, splits: Sequence[Split]) -> list[Match]:
        """The matching that training uses, with what the edge has learned since."""
        texts, among = list(map(str, self.texts)), self.among
        words: list[dict[Word, int]] = [{}, {}]  # two texts may have the same signs
        numbers = [
            [seen.setdefault(split(text) or (text,), len(seen)) for text in side]
            for seen, split, side in zip(words, splits, (texts, among), strict=True)
        ]
        sources, targets = (np.unique(side, return_index=True)[1] for side in numbers)
        learned, shown = {source for source, _ in self._pairs}, spaced(self._pairs, MOST_KNOWN)
        shown = shown or list(zip(texts, self._translations, strict=True)) * self.taught
        known = list(filter(all, ((splits[0](a), splits[1](b)) for a, b in shown)))
        taught = any(min(map(len, pair)) > 1 for pair in known)  # by more than some signs
        # An edge knows its training pairs by heart, and those may be the matching's own.
        new = [taught and t not in learned and self._reads(0, t, splits[0]) for t in texts]
        readable = np.array([self._reads(1, text, splits[1]) for text in among])

        def judge(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
            a, b, scores = sources[rows], targets[columns], np.full(len(rows), np.nan)
            some = np.array(new)[a] & readable[b]
            read, written = [texts[n] for n in a[some]], [among[n] for n in b[some]]
            scores[some] = self.translator.score(read, written, self.path)
            return scores

        nearest = zip(numbers[0], self._nearest()[0], strict=True) if taught else ()
        proposed = [(a, numbers[1][b]) for a, row in nearest for b in row[:NEAREST]]
        matches = match(list(words[0]), list(words[1]), known, proposed, judge)
        partners = {a: (int(targets[b]), chance) for a, b, chance in matches}
        return [Match(place, *partners[n]) for place, n in enumerate(numbers[0]) if n in partners]

    def _reads(self, side: int, text: str, split: Split) -> bool:
        """Whether the edge knows a text's tokens, and those are about as fine as its signs."""
        tokens, unknown, _ = self.translator.languages[self.path.ends[side]].reading(text)
        return not unknown and 2 * len(tokens) > len(split(text))

    def _by_likeness(self) -> list[Match]:
        """A line's odds grow with how much more like the translation it is than its rivals are."""
        if not self.taught:
            return []
        nearest, likeness = self._nearest()
        # A short list shows little of chance, so it has a made-up rival, and a usual spread.
        rivals = np.c_[likeness[:, 1:], np.full(len(likeness), 0.4)][:, :RIVALS]
        last = rivals.min(1, keepdims=True)
        spread = ((rivals - last).sum() + 0.2) / (rivals.size - len(rivals) + 4)
        odds = (likeness - last) / spread + math.log(max(1, len(self.among) / RIVALS)) - 4
        sizes = len(nearest), len(self.among)
        candidates = Candidates(np.indices(nearest.shape)[0].ravel(), nearest.ravel(), sizes)
        return candidates.best(candidates.chances(odds.ravel()))

    def _nearest(self) -> tuple[np.ndarray, np.ndarray]:
        """[texts, some]: the places of the lines most like each translation, and how alike."""
        same = self.translator.languages[self.path.target].options.comparable
        written, among = (
            [same(t).lower() for t in side] for side in (self._translations, self.among)
        )
        places, likeness, most = [], [], min(1 + RIVALS, len(among))
        for start in range(0, len(written), CHUNK):
            alike = process.cdist(written[start : start + CHUNK], among, scorer=fuzz.ratio) / 100
            best = np.argpartition(-alike, most - 1, 1)[:, :most]
            order = np.argsort(-np.take_along_axis(alike, best, 1), 1, kind="stable")
            places.append(np.take_along_axis(best, order, 1))
            likeness.append(np.take_along_axis(alike, places[-1], 1))
        return np.concatenate(places), np.concatenate(likeness).astype(float)
