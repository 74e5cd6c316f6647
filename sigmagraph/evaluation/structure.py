"""The metrics of latent languages: classes against labels, and trees against brackets."""

import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator

import numpy as np

from sigmagraph.data.text.trees import Span, Tree, read_tree
from sigmagraph.evaluation.metrics import Outputs, Statistics, Unsuited, metric

log = logging.getLogger(__name__)


@metric("many-to-one", scores=["classes"])
def many_to_one(outputs: Outputs) -> Statistics:
    """Accuracy, where each class stands for the label that it meets most often in these rows."""
    return _hits(outputs, lambda symbol: symbol)


@metric("commonest label", scores=["classes"])
def commonest_label(outputs: Outputs) -> Statistics:
    """The same for a single class."""
    return _hits(outputs, lambda _: "")


@metric("bracket F1", scores=["trees"])
def bracket_f1(outputs: Outputs) -> Statistics:
    """Unlabelled F1 over all rows' spans, but those of one word and of a whole text."""
    statistics = _f1(outputs, lambda spans, _: spans)
    if unfit := [text for text, _, right in _trees(outputs) if right is None]:
        log.warning(
            f"bracket F1 leaves out {len(unfit):,} of {len(outputs.texts):,} rows. Their trees "
            "have more or fewer words than were parsed, as when `max_length` cuts a text: "
            f"{unfit[0]!r:.80}"
        )
    return statistics


@metric("left-branching", scores=["trees"])
def left_branching_f1(outputs: Outputs) -> Statistics:
    """What left-branching trees would score."""
    return _f1(outputs, lambda _, words: {(0, end) for end in range(words)})


@metric("right-branching", scores=["trees"])
def right_branching_f1(outputs: Outputs) -> Statistics:
    """What right-branching trees would score."""
    return _f1(outputs, lambda _, words: {(start, words) for start in range(words)})


@metric("balanced", scores=["trees"])
def balanced_f1(outputs: Outputs) -> Statistics:
    """What trees would score that split each span in half, with an odd word to the right."""
    return _f1(outputs, lambda _, words: set(_halves(0, words)))


def _halves(start: int, end: int) -> Iterator[Span]:
    if end - start > 1:
        yield start, end
        yield from _halves(start, middle := (start + end) // 2)
        yield from _halves(middle, end)


def _hits(outputs: Outputs, merged: Callable[[str], str]) -> Statistics:
    met, rows = defaultdict[str, Counter[str]](Counter), []
    latent = outputs.language.options.latent
    for text, (reference, *_) in zip(outputs.texts, outputs.references, strict=True):
        labels = [reference] if latent and latent.max_length == 1 else reference.split()
        if len(labels) != len(symbols := text.split()):
            raise Unsuited("a row has not one label for each of its symbols")
        rows.append(list(zip(map(merged, symbols), labels, strict=True)))
        for symbol, label in rows[-1]:
            met[symbol][label] += 1
    named = {symbol: labels.most_common(1)[0][0] for symbol, labels in met.items()}
    counts = [(sum(named[symbol] == label for symbol, label in row), len(row)) for row in rows]
    return Statistics(np.array(counts))


def _trees(outputs: Outputs) -> Iterator[tuple[str, Tree, set[Span] | None]]:
    """Each row's reference, its output, and the reference's spans if it has as many words."""
    for text, (reference, *_) in zip(outputs.texts, outputs.references, strict=True):
        tree = read_tree(text)
        readings = (read_tree(reference, labelled) for labelled in (False, True))
        fitting = (spans for words, spans in readings if len(words) == len(tree[0]))
        yield reference, tree, next(fitting, None)


def _f1(outputs: Outputs, guess: Callable[[set[Span], int], set[Span]]) -> Statistics:
    counts = []
    for _, (words, spans), wanted in _trees(outputs):
        guessed, right = (
            {(start, end) for start, end in brackets if 1 < end - start < len(words)}
            for brackets in (((), ()) if wanted is None else (guess(spans, len(words)), wanted))
        )
        counts.append((2 * len(guessed & right), len(guessed) + len(right)))
    if not np.any(counts):
        raise Unsuited("no row has three words or more, and as many in its tree")
    return Statistics(np.array(counts))
