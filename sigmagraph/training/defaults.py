"""What the data says about the keys that a graph file leaves out."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, islice
from statistics import fmean, median

from sigmagraph.data.corpus import Corpus
from sigmagraph.data.text.tokenizers import Characters, Tokenizer, Words
from sigmagraph.graph.routes import AUTO, MULTI_SOURCE, RANDOM_WALKS
from sigmagraph.nn.models.base import Architecture
from sigmagraph.training.choices import Choice, is_set, open_choices
from sigmagraph.training.config import Experiment

SAMPLE = 500  # texts of a language that are looked at
LONGEST_WORD = 20  # symbols, on average
SHARED = "shared"
CONTINUING = 0.25  # of the steps, for a run that only has new rows to learn


def choose(experiment: Experiment, corpora: Sequence[Corpus], old: Sequence[str]) -> list[Choice]:
    """Choices from the training corpora. The `old` languages come from an earlier run."""
    training = [corpus for corpus in corpora if corpus.split == "train"]
    tables = [corpus for corpus in training if (corpus.filled() > 2).any()]
    steps, choices = experiment.train.steps, list[Choice]()
    if tables and _reads_together(experiment):
        if tokenizers := _word_list(experiment, training):
            cells = sum(int(each.filled().sum()) for each in training if len(each.texts) > 1)
            unpaired = sum(len(each) for each in training if len(each.texts) == 1)
            choices += _word_list_model(experiment, tokenizers, old)
            if not is_set(experiment, "routes"):
                steps = steps_for(cells)
                choices += _word_list_routes(len(tokenizers), unpaired / cells)
                choices += [Choice(["train.steps"], steps, f"the list has {cells:,} words")]
        else:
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


def _word_list(experiment: Experiment, training: Sequence[Corpus]) -> dict[str, Tokenizer]:
    """Each language's tokenizer, if the texts are words whose languages share their symbols."""
    if is_set(experiment, "model") and experiment.model.kind != "aligner":
        return {}
    tokenizers, symbols = {}, {}
    for name, options in experiment.languages.items():
        texts = chain.from_iterable(each.texts[name] for each in training if name in each.texts)
        if not (sample := list(map(options.fold, islice(filter(None, texts), SAMPLE)))):
            continue
        tokenizers[name] = tokenizer = options.tokenizer or _by_spacing(sample)
        if not isinstance(tokenizer, Words | Characters):
            return {}
        symbols[name] = Counter(chain.from_iterable(map(tokenizer.split, sample)))
        if not 1.5 < symbols[name].total() / len(sample) <= LONGEST_WORD or _spelled(symbols[name]):
            return {}
    users = Counter(chain.from_iterable(symbols.values()))
    shared = (
        sum(n for s, n in own.items() if users[s] > 1) / own.total() for own in symbols.values()
    )
    written = len(experiment.written) == len(experiment.languages)
    return tokenizers if written and median(shared) > 0.5 else {}


def _by_spacing(texts: Sequence[str]) -> Tokenizer:
    """Spaces part the symbols if most texts have some, and the pieces are short."""
    spaced = fmean(" " in text for text in texts) > 0.5
    return Words() if spaced and not _spelled(Counter(" ".join(texts).split())) else Characters()


def _spelled(tokens: Mapping[str, int]) -> bool:
    """Whether the tokens are whole words, rather than phones or letters."""
    letters = sum(count * sum(map(str.isalpha, token)) for token, count in tokens.items())
    return letters / sum(tokens.values()) > 2.2


def _word_list_model(
    experiment: Experiment, tokenizers: Mapping[str, Tokenizer], old: Sequence[str]
) -> Iterator[Choice]:
    new = [name for name in tokenizers if name not in old]
    for kind, reason in ("word", "spaces part the symbols"), ("char", "the words are spelled out"):
        keys = [f"languages.{name}.tokenizer" for name in new if tokenizers[name].kind == kind]
        yield Choice(keys, kind, reason)
    if not old or all(experiment.languages[name].vocabulary == SHARED for name in old):
        keys = [f"languages.{name}.vocabulary" for name in new]
        yield Choice(keys, SHARED, "the languages have most of their symbols in common")
    yield Choice(["model"], "aligner", "this is a word list, whose words keep their order")
    yield Choice(["sharing"], "all", "what one pair of relatives teaches serves the others")


def _word_list_routes(languages: int, unpaired: float) -> Iterator[Choice]:
    routes: dict[str, dict[str, float]] = {MULTI_SOURCE: {}}
    reason = "each word is predicted from the others of its row"
    if unpaired > 0.1:
        routes[RANDOM_WALKS] = {"max_hops": 2, "weight": round(languages * min(unpaired, 1) / 4, 2)}
        reason += ", and unpaired words make round trips"
    yield Choice(["routes"], routes, reason)
    yield Choice(["max_hops"], 1, "a pivot knows less than its source")
    reason = "it suits word lists"
    yield Choice(["train.batch_size"], 64, reason)
    yield Choice(["train.buckets"], 4, reason)
    yield Choice(["train.learning_rate"], 0.006, reason)
    yield Choice(["train.label_smoothing"], 0.05, reason)
    yield Choice(["train.keep"], "last", "so few validation rows would choose by luck")
    yield Choice(["train.validate_every"], 0.25, "validation only shows the progress")
