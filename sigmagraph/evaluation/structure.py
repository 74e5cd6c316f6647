"""The metrics of latent languages: classes against labels, and trees against brackets."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator

import numpy as np

from sigmagraph.data.text.trees import Span, read_tree
from sigmagraph.evaluation.metrics import Outputs, Statistics, Unsuited, metric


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
    return _f1(outputs, lambda spans, _: spans)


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


def _f1(outputs: Outputs, guess: Callable[[set[Span], int], set[Span]]) -> Statistics:
    counts = []
    for text, (reference, *_) in zip(outputs.texts, outputs.references, strict=True):
        words, spans = read_tree(text)
        readings = (read_tree(reference, labelled) for labelled in (False, True))
        if (right := next((s for own, s in readings if len(own) == len(words)), None)) is None:
            raise Unsuited("a tree has more or fewer words than were parsed, as when a text is cut")
        found, right = (
            {(start, end) for start, end in each if 1 < end - start < len(words)}
            for each in (guess(spans, len(words)), right)
        )
        counts.append((2 * len(found & right), len(found) + len(right)))
    return Statistics(np.array(counts))
