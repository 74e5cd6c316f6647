"""Recognising a comparative word list, and choosing for it."""

import logging
import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, islice
from statistics import fmean

from sigmagraph.data.corpus import Corpus
from sigmagraph.data.text.spelling import is_spaced, is_words, kinship
from sigmagraph.graph.routes import MULTI_SOURCE, RANDOM_WALKS
from sigmagraph.training.choices import Choice, is_set
from sigmagraph.training.config import Experiment
from sigmagraph.training.defaults.evidence import FEW, Evidence, reads_together

log = logging.getLogger(__name__)

SAMPLE = 500  # texts of a language that are looked at
LONGEST_WORD = 20  # symbols, on average
RELATED = 0.07  # the least `kinship`
SHARED = "shared"

Samples = Mapping[str, Sequence[str]]


def choices(experiment: Experiment, evidence: Evidence) -> Iterator[Choice]:
    """The choices for a word list."""
    training, old = evidence.corpora, evidence.old
    samples = {name: _sample(training, name) for name in experiment.languages if name not in old}
    yield from _word_list_model(
        experiment, {n: texts for n, texts in samples.items() if texts}, old
    )
    cells = sum(int(each.filled().sum()) for each in training if len(each.texts) > 1)
    unpaired = sum(len(each) for each in training if len(each.texts) == 1)
    if chosen := not is_set(experiment, "routes"):
        yield from _word_list_routes(len(experiment.languages), unpaired / cells)
    if chosen or all(key == MULTI_SOURCE or "+" in key for key in experiment.routes):
        yield from _word_list_training()
        yield Choice(["train.steps"], steps_for(cells), f"the list has {cells:,} words")


def steps_for(cells: int) -> int:
    """How long a word list with this many words trains."""
    return 100 * math.ceil(min(2000, 20 * math.sqrt(cells)) / 100)


def _sample(training: Sequence[Corpus], name: str) -> list[str]:
    texts = chain.from_iterable(each.texts[name] for each in training if name in each.texts)
    return list(islice(filter(None, texts), SAMPLE))


def suits(experiment: Experiment, evidence: Evidence) -> bool:
    """Whether the corpora are a word list, and the graph file leaves room for the aligner."""
    names, training = list(experiment.languages), evidence.corpora
    if len(names) < 3 or names != experiment.written or not reads_together(experiment):
        return False
    if not _is_word_list(names, training):
        return False
    if is_set(experiment, "model") and experiment.model.kind != "aligner":
        log.info(
            f"these look like related words, but `model` is set, to a {experiment.model.kind}. "
            "For the settings of a word list, add model=aligner."
        )
        return False
    return True


def _is_word_list(names: Sequence[str], training: Sequence[Corpus]) -> bool:
    """Whether the texts are short, and most languages' are words like others in their rows."""
    pairs: dict[str, list[tuple[str, str]]] = {name: [] for name in names}
    for corpus in training:
        for cells in islice(zip(*corpus.texts.values(), strict=True), SAMPLE):
            row = [(name, text) for name, text in zip(corpus.texts, cells, strict=True) if text]
            for (name, text), (other, word) in zip(row, row[1:] + row[:1], strict=True):
                if name != other:  # a ring of neighbours, which costs less than every pair
                    pairs[name].append((text, word))
                    pairs[other].append((word, text))
    related = []
    for own in filter(None, pairs.values()):
        texts = [text for text, _ in own]
        spaced = is_spaced(texts)
        if fmean(len(text.split() if spaced else text) for text in texts) > LONGEST_WORD:
            return False
        single = spaced or fmean(" " not in text for text in texts) >= 0.5
        related.append(single and len(own) >= FEW and kinship(own) > RELATED)
    return 2 * sum(related) > len(related)


def _word_list_model(
    experiment: Experiment, samples: Samples, old: Sequence[str]
) -> Iterator[Choice]:
    spaced = [name for name, texts in samples.items() if is_spaced(texts)]
    if 2 * len(spaced) > len(samples):  # among phones, a column with spaces is phones too
        spaced = [n for n, texts in samples.items() if n in spaced or not is_words(texts)]
    for kind, reason in ("word", "spaces part the symbols"), ("char", "the words are spelled out"):
        names = [name for name in samples if (name in spaced) == (kind == "word")]
        yield Choice([f"languages.{name}.tokenizer" for name in names], kind, reason)
    if not old or all(experiment.languages[name].vocabulary == SHARED for name in old):
        keys = [f"languages.{name}.vocabulary" for name in samples]
        yield Choice(keys, SHARED, "the words of a row are related")
    yield Choice(["model"], "aligner", "related words keep the order of their symbols")
    yield Choice(["sharing"], "all", "what one pair of relatives teaches serves the others")


def _word_list_routes(languages: int, unpaired: float) -> Iterator[Choice]:
    routes: dict[str, dict[str, float]] = {MULTI_SOURCE: {}}
    reason = "each word is predicted from the others of its row"
    if unpaired > 0.1:
        routes[RANDOM_WALKS] = {"max_hops": 2, "weight": round(languages * min(unpaired, 1) / 4, 2)}
        reason += ", and unpaired words make round trips"
    yield Choice(["routes"], routes, reason)
    yield Choice(["max_hops"], 1, "a pivot knows less than its source")


def _word_list_training() -> Iterator[Choice]:
    reason = "these suit the aligner"
    yield Choice(["train.batch_size"], 64, reason)
    yield Choice(["train.buckets"], 4, reason)
    yield Choice(["train.learning_rate"], 0.006, reason)
    yield Choice(["train.label_smoothing"], 0.05, reason)
    yield Choice(["train.keep"], "last", reason)
    yield Choice(["train.validate_every"], 0.25, reason)
