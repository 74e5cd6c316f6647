"""Choosing each language's tokenizer, and which languages share a vocabulary."""

import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Any

import networkx as nx

from sigmagraph.data.text.spelling import is_spaced, is_words
from sigmagraph.data.text.subwords import Subwords
from sigmagraph.data.text.tokenizers import Words
from sigmagraph.training.choices import Choice, is_set
from sigmagraph.training.config import Experiment
from sigmagraph.training.defaults.evidence import FEW, FEW_PAIRS, Evidence, is_plain

LONGEST_WORD = 24  # letters, on average
NEW_WORDS = 0.02  # of the running words. If more are new to the pairs, words are too coarse.
ENOUGH_WORDS = 2000  # running words, to learn subwords from
SHOWN = 20, 5  # times that few pairs, and many, should show a subword
COPIED = 0.03, 0.25  # the least `copied` share of words, and of smaller tokens
ABOUT_TOKENS = "vocabulary", "max_length", "min_count", "max_vocabulary", "tokens"
# A modifier letter after a symbol is a token. That it would join the next symbol implies the space.
MODIFIERS_APART = r"\p{Lm}?[^\s\p{Lm}]+"
MODIFIED = 0.001  # of the running symbols. If the pairs lack more, modifiers are worth parting.


def tokenizers(experiment: Experiment, evidence: Evidence) -> Iterator[Choice]:
    """A choice for each language that has enough text to judge by."""
    answers = {target for _, target in experiment.fixed}  # a function writes them, not a model
    names = [name for name in experiment.written if name not in {*evidence.old, *answers}]
    words = {n: Counter(" ".join(evidence.texts(n)).split()) for n in experiment.written}
    languages = Counter(word for own in words.values() for word in own)
    shared = {word for word, count in languages.items() if count > 1}
    for name in names:
        key, texts = f"languages.{name}", evidence.texts(name)
        if len(texts) < FEW or is_set(experiment, f"{key}.vocabulary"):
            continue
        paired = evidence.texts(name, paired=True) or texts
        own = Counter(" ".join(paired).split())
        # Good and Turing: what has been seen once is as common as what has never been seen.
        once = [word for word, count in own.items() if count == 1]
        new, foreign = len(once) / own.total(), len(set(once) - shared) / own.total()
        tied = any(is_set(experiment, f"{key}.{each}") for each in ABOUT_TOKENS)
        short = fmean(map(len, texts)) <= LONGEST_WORD
        single = fmean(" " not in text for text in texts) >= 0.7
        value: Any
        if is_spaced(texts):
            value, reason = "word", "spaces part the symbols"
            if not tied and is_plain(experiment) and _lacks_modified(own, words[name]):
                value = {"kind": "pattern", "pattern": MODIFIERS_APART}
                reason = "the pairs lack symbols such as kː, but show their letters and modifiers"
        elif short and (is_words(texts) or new > (0.15 if single else 0.5)) and len(paired) >= FEW:
            value, reason = _letters(texts), "the texts are short, and many words occur only once"
        elif tied or not is_plain(experiment) or _size(evidence, name, texts) < ENOUGH_WORDS:
            if not is_words(texts):
                continue
            value, reason = _letters(texts), "its texts are single words, most of which occur once"
        elif foreign > NEW_WORDS:
            total = evidence.count(name)
            shown = SHOWN[(pairs := total - evidence.unpaired[name] or total) >= FEW_PAIRS]
            times = round(shown * total / pairs)
            value = {"kind": "bpe", "size": 8000, "min_frequency": times}
            reason = f"the pairs lack many words, but show each such subword about {shown} times"
        else:
            value, reason = "word", "the pairs show nearly every word, or it can be copied"
        yield Choice([f"{key}.tokenizer"], value, reason)


def _lacks_modified(paired: Counter[str], every: Counter[str]) -> bool:
    """Whether symbols that no pair has are often a paired one with a modifier letter."""
    lacking = (each for each in every if each not in paired and each[:-1] in paired)
    modified = sum(every[each] for each in lacking if unicodedata.category(each[-1]) == "Lm")
    return modified > MODIFIED * every.total()


def _size(evidence: Evidence, name: str, texts: Sequence[str]) -> float:
    return evidence.count(name) * fmean(len(text.split()) for text in texts)


def _letters(texts: Sequence[str]) -> Any:
    """Hangul's thousands of syllables, or Vietnamese's accented vowels, are a few parts."""
    letters = unicodedata.normalize("NFC", "".join(texts))
    parts = set(unicodedata.normalize("NFD", letters))
    return {"kind": "char", "decompose": True} if len(parts) < 0.6 * len(set(letters)) else "char"


def tokens_of(
    experiment: Experiment, evidence: Evidence, names: Sequence[str]
) -> list[tuple[list[str], list[str]]]:
    """A sample of two languages' pairs, as tokens. Subwords are not learned yet, so as words."""

    def split(name: str, text: str) -> list[str]:
        options = experiment.languages[name]
        own = options.tokenizer
        return (own if own and not isinstance(own, Subwords) else Words()).split(options.fold(text))

    pairs = ((split(names[0], a), split(names[1], b)) for a, b in evidence.pairs(*names))
    return [pair for pair in pairs if all(pair)]


def vocabularies(experiment: Experiment, evidence: Evidence) -> Iterator[Choice]:
    """One vocabulary for languages whose pairs copy tokens, so that their edges can too."""
    keys = [f"languages.{name}.{key}" for name in experiment.languages for key in ABOUT_TOKENS]
    if evidence.old or not is_plain(experiment) or any(is_set(experiment, key) for key in keys):
        return
    graph = nx.Graph()
    for names in evidence.paired:
        kinds = {(experiment.languages[name].tokenizer or Words()).kind for name in names}
        pairs = tokens_of(experiment, evidence, names)[:300]
        if (
            len(pairs) >= FEW
            and "pretrained" not in kinds
            and copied(pairs) > COPIED[kinds != {"word"}]
        ):
            graph.add_edge(*names)
    for group in nx.connected_components(graph):
        own = [name for name in experiment.languages if name in group]
        for name in own:  # or it would take the tokenizer of another
            yield Choice([f"languages.{name}.tokenizer"], "word", "their pairs copy tokens")
        yield Choice([f"languages.{n}.vocabulary" for n in own], own[0], "their pairs copy tokens")


def copied(pairs: Sequence[tuple[Sequence[str], Sequence[str]]]) -> float:
    """How much more of a text's tokens its own pair has than another does, on the likelier side.

    >>> copied([("ab", "ax"), ("cd", "cx")])
    0.5
    """

    def share(texts: Sequence[Sequence[str]], others: Sequence[Sequence[str]]) -> float:
        both = zip(texts, map(set, others), strict=True)
        return fmean(token in other for text, other in both for token in text)

    left, right = ([pair[side] for pair in pairs] for side in (0, 1))
    half = len(pairs) // 2  # neighbours in a sorted list are alike too
    ways = (left, right), (right, left)
    return max(share(a, b) - share(a, b[half:] + b[:half]) for a, b in ways)
