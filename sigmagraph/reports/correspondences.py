"""The sound or letter changes that edges have learned, read off their outputs."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import product
from statistics import fmean
from typing import NamedTuple

from rapidfuzz.distance import Levenshtein

from sigmagraph.data.text.alignment import aligned
from sigmagraph.graph.budget import some_of
from sigmagraph.graph.paths import Hop
from sigmagraph.reports.scored import ScoredRun
from sigmagraph.runs.run import Run

MOST_EDGES = 12  # beyond this, each language is shown from its nearest relative only
MOST_TEXTS = 200  # that are translated along an edge
MOST_CHANGES = 12  # that are listed for an edge
LONGEST_WORD = 20  # symbols, on average; sentences do not align letter by letter
MOST_WORDS = 2.2  # in a text, on average; a name may have two
REGULAR = 0.2  # the share of its chances that a change must take, and at least twice
ANYWHERE, INITIAL, FINAL = "", "at the start", "at the end"

Split = Callable[[str], list[str]]


class Change(NamedTuple):
    """A symbol that regularly becomes another. An empty one stands for an insertion or a loss."""

    source: str
    output: str
    position: str  # in the word, if the change never happens elsewhere
    times: int
    chances: int  # how often the symbol stands there; for an insertion, how many words there are
    examples: list[tuple[str, str]]


def correspondences(run: Run, scored: ScoredRun) -> Iterator[tuple[Hop, int, list[Change]]]:
    """For some edges between words: how many held-out words they translated, and their changes."""
    splits = {name: split for name, texts in scored.texts.items() if (split := _splitter(texts))}
    grounded = set(scored.info.grounded)
    hops = [hop for hop in scored.learned if hop in grounded and splits.keys() >= set(hop)]
    for source, target in hops if len(hops) <= MOST_EDGES else _from_nearest(hops, scored, splits):
        fold = scored.languages[source].options.fold
        words = [fold(word) for word in some_of(scored.texts[source], MOST_TEXTS)]
        pairs = list(zip(words, run.translate(words, source, target, via=[]), strict=True))
        yield (source, target), len(pairs), regular_changes(pairs, splits[source], splits[target])


def regular_changes(
    pairs: Sequence[tuple[str, str]], split_source: Split, split_output: Split
) -> list[Change]:
    """The changes that recur when each word is aligned with its output, the commonest first."""
    by_change: dict[tuple[str, str], list[tuple[str, tuple[str, str]]]] = {}
    chances = Counter[tuple[str, str]]()
    symbols = [(split_source(word), split_output(output)) for word, output in pairs]
    partners = _partners(symbols)
    for pair, (word, output) in zip(pairs, symbols, strict=True):
        chances.update((symbol, ANYWHERE) for symbol in word)
        chances.update([(word[0], INITIAL), (word[-1], FINAL)])
        for i, old, new in _differences(word, output, partners):
            position = INITIAL if i == 0 else FINAL if i + bool(old) == len(word) else ANYWHERE
            by_change.setdefault((old, new), []).append((position, pair))
    changes = []
    for (old, new), cases in by_change.items():
        positions, examples = ([*dict.fromkeys(column)] for column in zip(*cases, strict=True))
        position = positions[0] if len(positions) == 1 else ANYWHERE
        if old and chances[old, position] == chances[old, ANYWHERE]:
            position = ANYWHERE  # the symbol stands nowhere else, so its place is no condition
        times, most = (len(cases), chances[old, position]) if old else (len(examples), len(pairs))
        if times >= max(2, REGULAR * most):
            examples.sort(key=lambda pair: Levenshtein.distance(*pair))  # the clearest first
            changes.append(Change(old, new, position, times, most, examples[:2]))
    return sorted(changes, key=lambda change: (-change.times, change.chances))[:MOST_CHANGES]


def _partners(pairs: Sequence[tuple[list[str], list[str]]]) -> dict[str, str]:
    """For each symbol that only sources have, the new one that comes with it the most (by Dice).

    Between two scripts no symbols are equal, so an alignment has nothing else to hold on to.
    """
    before, after = (
        Counter(s for word in side for s in set(word)) for side in zip(*pairs, strict=True)
    )
    together = Counter(
        pair
        for word, output in pairs
        for pair in product(set(word) - after.keys(), set(output) - before.keys())
    )
    return dict(sorted(together, key=lambda p: (together[p] / (before[p[0]] + after[p[1]]), p)))


def _differences(
    word: list[str], output: list[str], partners: Mapping[str, str]
) -> Iterator[tuple[int, str, str]]:
    """Where a word and its output differ once aligned: the place in the word, and both symbols."""
    like = [partners.get(symbol, symbol) for symbol in word]
    return ((place, old, new) for place, old, new in aligned(word, output, like) if old != new)


def _splitter(texts: Sequence[str]) -> Split | None:
    """What cuts these texts into phones or letters, unless they are phrases or sentences.

    The tokenizer will not do, since its tokens may be whole words or pieces of them.
    """
    if not texts:
        return None
    pieces = " ".join(texts).split()
    spaced = len(pieces) > 1.5 * len(texts) and fmean(map(len, pieces)) < 2.5
    if not spaced and len(pieces) > MOST_WORDS * len(texts):
        return None
    split: Split = str.split if spaced else list
    return split if fmean(len(split(text)) for text in texts) <= LONGEST_WORD else None


def _from_nearest(hops: Sequence[Hop], scored: ScoredRun, splits: Mapping[str, Split]) -> list[Hop]:
    """Into each language, the edge from the one whose held-out words are the most like its own."""
    rows = [
        {name: splits[name](cell[0]) for name, cell in row.items() if name in splits}
        for row in some_of(scored.held_out, MOST_TEXTS)
    ]

    def distance(hop: Hop) -> float:
        a, b = hop
        shared = [(row[a], row[b]) for row in rows if a in row and b in row]
        # One imagined row of unrelated words keeps a single lucky match from winning.
        return fmean([1.0, *(Levenshtein.normalized_distance(*words) for words in shared)])

    nearest = {hop[1]: hop for hop in sorted(hops, key=distance, reverse=True)}
    return [nearest[name] for name in scored.languages if name in nearest]
