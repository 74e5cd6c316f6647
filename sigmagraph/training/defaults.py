"""What the data says about the keys that a graph file leaves out."""

import logging
import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, islice
from statistics import fmean

from sigmagraph.data.corpus import Corpus
from sigmagraph.data.text.spelling import is_spaced, is_words, kinship
from sigmagraph.graph.routes import AUTO, MULTI_SOURCE, RANDOM_WALKS
from sigmagraph.nn.models.base import Architecture
from sigmagraph.training.choices import Choice, is_set, open_choices
from sigmagraph.training.config import Experiment

log = logging.getLogger(__name__)

SAMPLE = 500  # texts of a language that are looked at
FEW = 10  # texts, too few to judge by
LONGEST_WORD = 20  # symbols, on average
RELATED = 0.07  # the least `kinship`
SHARED = "shared"
CONTINUING = 0.25  # of the steps, for a run that only has new rows to learn

Samples = Mapping[str, Sequence[str]]


def choose(experiment: Experiment, corpora: Sequence[Corpus], old: Sequence[str]) -> list[Choice]:
    """Choices from the training corpora. The `old` languages come from an earlier run."""
    training = [corpus for corpus in corpora if corpus.split == "train"]
    samples = {name: _sample(training, name) for name in experiment.languages if name not in old}
    samples = {name: texts for name, texts in samples.items() if texts}
    steps, choices = experiment.train.steps, list[Choice]()
    if _suits_the_aligner(experiment, training):
        choices += _word_list_model(experiment, samples, old)
        cells = sum(int(each.filled().sum()) for each in training if len(each.texts) > 1)
        unpaired = sum(len(each) for each in training if len(each.texts) == 1)
        if chosen := not is_set(experiment, "routes"):
            choices += _word_list_routes(len(experiment.languages), unpaired / cells)
        if chosen or all(key == MULTI_SOURCE or "+" in key for key in experiment.routes):
            choices += _word_list_training()
            steps = steps_for(cells)
            choices += [Choice(["train.steps"], steps, f"the list has {cells:,} words")]
    else:
        choices += _letters(experiment, samples)
        if _reads_together(experiment) and any((each.filled() > 2).any() for each in training):
            routes: dict[str, object] = {AUTO: {}, MULTI_SOURCE: {}}
            choices += [Choice(["routes"], routes, "some rows have three or more languages")]
    if set(old) == experiment.languages.keys():
        choices = [each for each in choices if each.keys != ["train.steps"]]
        reason = "the earlier run has learned these languages"
        choices += [Choice(["train.steps"], int(steps * CONTINUING), reason)]
    return open_choices(experiment, choices)


def steps_for(cells: int) -> int:
    """How long a word list with this many words trains."""
    return 100 * math.ceil(min(2000, 20 * math.sqrt(cells)) / 100)


def _reads_together(experiment: Experiment) -> bool:
    """Whether one decoder can attend to several sources."""
    plain = not any(e.model or e.bottleneck or e.function for e in experiment.edges.values())
    shared = experiment.sharing != "edge" and isinstance(experiment.model, Architecture)
    return plain and shared and not experiment.freeze


def _sample(training: Sequence[Corpus], name: str) -> list[str]:
    texts = chain.from_iterable(each.texts[name] for each in training if name in each.texts)
    return list(islice(filter(None, texts), SAMPLE))


def _letters(experiment: Experiment, samples: Samples) -> Iterator[Choice]:
    """As one token each, words would all be unknown when it comes to translating."""
    answers = {target for _, target in experiment.fixed}  # a function writes them, not a model
    names = [
        name
        for name, texts in samples.items()
        if len(texts) >= FEW and is_words(texts)
        if name not in answers and not experiment.languages[name].vocabulary
    ]
    keys = [f"languages.{name}.tokenizer" for name in names]
    yield Choice(keys, "char", "its texts are single words, most of which occur once")


def _suits_the_aligner(experiment: Experiment, training: Sequence[Corpus]) -> bool:
    names = list(experiment.languages)
    if len(names) < 3 or names != experiment.written or not _reads_together(experiment):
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
