"""Finding the pairs that a graph's corpora lack: between two lists, and within concepts."""

import logging
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations

import networkx as nx
import numpy as np

from sigmagraph.comparison import cognates
from sigmagraph.comparison.concepts import Found, sets_of
from sigmagraph.comparison.matching import MOST_KNOWN, MOST_PAIRS, match
from sigmagraph.comparison.sites import Split, Word, splitter, symbols_of
from sigmagraph.data.corpus import Corpus
from sigmagraph.data.io.rows import Label
from sigmagraph.data.text.language import LanguageOptions
from sigmagraph.graph.budget import spaced
from sigmagraph.graph.paths import Hop
from sigmagraph.planning.choices import Choice
from sigmagraph.planning.config import Experiment

log = logging.getLogger(__name__)

KEY = ["train.match"]
FEW_PAIRS = 50  # of words, with more of which lists are matched only on request
FEWEST_WORDS = 30  # of a list
RELATED = 10, 0.01  # the least number of pairs that shows a relation, and share of the shorter list
SURE = 0.5  # the least chance of a pair that is trained on
MIXED = 0.1  # of the words. If more are outside the largest sets of their rows, those are concepts.
PROBED = 30_000  # pairs of words, that show whether they are
STRANGER = 0.95  # the share of its words that have no cognate, in a language that is no relative
IDLE = 100  # steps, where there is nothing to learn

Pairs = Sequence[tuple[str, str]]


class Pairing:
    """Looks for pairs where that is asked for or needed, and says what it has found."""

    def __init__(self, experiment: Experiment, wanted: bool | None) -> None:
        special = experiment.structured or experiment.fixed or experiment.pretrained
        divided = any(corpus.divide for corpus in experiment.corpora.values())  # into other items
        hidden = experiment.languages.keys() - experiment.written
        self._experiment, self._asked = experiment, wanted is True
        self._may = self._asked or not (
            wanted is False or special or hidden or divided or experiment.bundles
        )
        self._has_words = False  # whether some pair has, and not just signs
        self.choices: list[Choice] = []

    def in_sets(self, corpus: Corpus) -> Corpus:
        """A list by concept with a row for each cognate set, and any other corpus as it is."""
        labels = corpus.labels or [Label()] * len(corpus) * (self._asked and len(corpus.texts) > 2)
        marked = sum(bool(label.codes.get("")) for label in labels)  # as a long list's are
        named = self._asked or 2 * sum(bool(label.concept) for label in labels) > len(labels)
        if not (self._may and named and marked < (1 - MIXED * (not self._asked)) * len(labels)):
            return corpus
        rows = list(corpus.rows())
        size = sum(math.comb(sum(map(len, row.values())), 2) for row in rows)
        if not (marked or self._asked or _are_mixed(rows[:: 1 + size // PROBED])):
            return corpus
        if size > cognates.MOST_PAIRS and not self._asked:
            log.warning(f"corpus '{corpus.name}' mixes cognate sets, but is too large to be parted")
            return corpus
        sets = _with_strangers(sets_of(rows, labels))
        if (shared := sum(len(found.words) > 1 for found in sets)) < RELATED[0]:
            log.warning(f"corpus '{corpus.name}': no relation was found among the words of a row")
            return corpus
        reason = f"'{corpus.name}' has {len(sets):,} sets of words, {shared:,} with cognates"
        self.choices.append(Choice(KEY, True, reason))
        parted = Corpus.of(corpus.name, (found.words for found in sets), corpus.texts)
        return replace(parted, labels=[Label(labels[s.rows[0]].concept, s.marked) for s in sets])

    def with_pairs(self, corpora: Sequence[Corpus]) -> list[Corpus]:
        """The corpora, with the words that have found a partner moved into corpora of pairs."""
        corpora, graph = list(corpora), self._experiment.graph().to_undirected()
        listed = {
            name for c in corpora if c.split == "train" and len(c.texts) == 1 for name in c.texts
        }
        names = [name for name in self._experiment.written if self._may and name in listed]
        linked, found, tried = self._linked(corpora if names[1:] else ()), nx.Graph(), False
        for hop in (hop for hop in combinations(names, 2) if graph.has_edge(*hop)):
            pairs = self._matched(corpora, hop) if linked[hop[0]] != linked[hop[1]] else None
            tried |= pairs is not None
            if pairs:
                linked.union(*hop)
                found.add_edges_from(((hop[0], a), (hop[1], b)) for a, b in pairs)
        if self._asked and not (tried or self.choices):
            log.warning(
                f"train.match has nothing to match: that takes two lists of {FEWEST_WORDS} words "
                "or more, in at most 1,000 signs, or unmarked rows of three languages"
            )
        if tried and not (found or self._has_words or len(names) < len(graph)):
            reason = "no relation was found, and cycles could only agree on a private code"
            self.choices.append(Choice(["train.steps"], IDLE, reason))
        return [*_without(corpora, found), _as_corpus(found, names)] if found else corpora

    def _linked(self, corpora: Sequence[Corpus]) -> nx.utils.UnionFind:
        """The languages that have enough rows together. Known signs are no rows of words."""
        linked, counts = nx.utils.UnionFind(), Counter[tuple[str, ...]]()
        for corpus in (c for c in corpora if c.split == "train" and len(c.texts) > 1):
            words = ([name for name in row if len(row[name]) > 1] for row in corpus.sample())
            counts.update(tuple(names) for names in words if len(names) > 1)
            if len(corpus.texts) > 2:  # a word list, whose lone words have no partners
                linked.union(*corpus.texts)
        for names in (n for n in counts if counts[n] >= FEW_PAIRS and not self._asked):
            linked.union(*names)
        return linked

    def _matched(self, corpora: Sequence[Corpus], hop: Hop) -> Pairs | None:
        """The sure pairs of two languages' unpaired words, or None if they have no such lists."""
        lists = [_list(corpora, name, self._experiment.languages[name]) for name in hop]
        if not (lists[0] and lists[1]):
            return None
        (first, split_first), (second, split_second) = lists[0], lists[1]
        if len(first) * len(second) > MOST_PAIRS and not self._asked:
            log.warning(f"the lists of {' and '.join(hop)} are too long to be matched")
            return None
        log.info(f"matching {len(first):,} words of {hop[0]} with {len(second):,} of {hop[1]}")
        rows = (row for c in corpora if c.split == "train" for row in c.sample())
        given = spaced([row for row in rows if row.keys() >= {*hop}], MOST_KNOWN)
        known = [(split_first(row[hop[0]]), split_second(row[hop[1]])) for row in given]
        self._has_words |= any(min(map(len, pair)) > 1 for pair in known)
        matches = match(list(first), list(second), list(filter(all, known)))
        sure = [found for found in matches if found.probability > SURE]
        if len(sure) < max(RELATED[0], RELATED[1] * min(len(first), len(second))):
            level = logging.INFO if self._has_words else logging.WARNING
            log.log(level, f"no relation was found between the lists of {' and '.join(hop)}")
            return []
        expected = sum(found.probability for found in sure)
        reason = (
            f"{len(sure):,} of the {len(first):,} words of {hop[0]} have found a partner in "
            f"{hop[1]}, and about {expected:,.0f} of those should be right. Scores on held-out "
            "pairs show only how well an edge agrees with that matching"
        )
        self.choices.append(Choice(KEY, True, reason))
        texts = list(first.values()), list(second.values())
        return sorted((texts[0][found.source], texts[1][found.target]) for found in sure)


def _with_strangers(sets: Sequence[Found]) -> list[Found]:
    """The words of a language that has hardly a cognate are translations, so they keep company."""
    words, alone = (
        Counter(n for s in sets for n in s.words if len(s.words) < most) for most in (math.inf, 2)
    )
    strangers = {name for name in words if alone[name] > STRANGER * words[name]}
    largest = {s.rows[0]: s for s in sorted(sets, key=lambda found: len(found.words))}
    kept = []
    for found in sets:
        host = largest[found.rows[0]]
        if found.words.keys() <= strangers and found is not host and len(host.words) > 1:
            host.words.update(found.words)
        else:
            kept.append(found)
    return kept


def _are_mixed(rows: Sequence[dict[str, list[str]]]) -> bool:
    """Whether many words have nothing to do with the largest sets of their rows."""
    largest = Counter[int]()
    for found in sets_of(rows, [Label()] * len(rows)):
        largest[found.rows[0]] = max(largest[found.rows[0]], len(found.words))
    return largest.total() < (1 - MIXED) * sum(map(len, rows))


def _list(
    corpora: Sequence[Corpus], name: str, options: LanguageOptions
) -> tuple[dict[Word, str], Split] | None:
    """A language's distinct unpaired words by their signs, and what cuts them."""
    alone = [c for c in corpora if c.split == "train" and list(c.texts) == [name]]
    if not splitter([row[name] for corpus in alone for row in corpus.sample()]):
        return None
    texts = list(dict.fromkeys(text for corpus in alone for text in corpus.texts[name]))
    if not (split := symbols_of(options, texts)):
        return None
    words = {word: text for text in texts if (word := split(text))}
    return (words, split) if len(words) >= FEWEST_WORDS else None


def _without(corpora: Sequence[Corpus], found: nx.Graph) -> Iterator[Corpus]:
    """The corpora without the found words among their unpaired ones."""
    for corpus in corpora:
        (name, texts), *others = corpus.texts.items()
        if corpus.split == "train" and not others:
            corpus = corpus.take(np.flatnonzero([(name, text) not in found for text in texts]))
        if len(corpus):
            yield corpus


def _as_corpus(found: nx.Graph, names: Sequence[str]) -> Corpus:
    """A row for the words that are linked, each by its language and its text."""
    groups = (sorted(words) for words in nx.connected_components(found))
    rows = ({name: [t for n, t in words if n == name] for name in names} for words in groups)
    present = {name for name, _ in found}
    return Corpus.of("found.pairs", rows, [name for name in names if name in present])
