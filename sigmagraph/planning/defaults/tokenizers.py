"""Choosing each language's tokenizer: the one that describes its texts in the fewest bits."""

import math
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Any, NamedTuple

import regex

from sigmagraph.data.items import are_labels
from sigmagraph.data.text.spelling import RELATED, copied, is_spaced
from sigmagraph.data.text.tokenizers import TOKENIZERS
from sigmagraph.planning.defaults.sample import (
    NEAR_COPIES,
    Row,
    Sample,
    longest,
    translation,
)

UNSEEN = 4  # how many times a token is paid for if only one text has it
COPIED_WORDS, COPIED_NAMES = 0.03, 0.3  # of all the words, and of the rare ones
MOST_LABELS, LABELLED = 200, 8  # and the rows that a label has at least, on average
_WORD = regex.compile(r"\w+")


class Candidate(NamedTuple):
    """A tokenizer as a graph file would name it, and what its tokens are."""

    options: Any
    tokens: str
    cuts_words: bool = False

    @property
    def margin(self) -> float:
        """The share of the bits that it must save. A model learns less readily from pieces."""
        return 0.15 if self.cuts_words else 0.02


WORDS = Candidate("word", "what stands between spaces")
PUNCTUATION = Candidate({"kind": "pattern", "pattern": r"\w+"}, "words and punctuation")
# A modifier letter after a symbol is a token. That it would join the next symbol implies the space.
MODIFIERS = Candidate({"kind": "pattern", "pattern": r"\p{Lm}?[^\s\p{Lm}]+"}, "sounds and marks")
LETTERS = Candidate("char", "letters", True)
DECOMPOSED = Candidate({"kind": "char", "decompose": True}, "parts of letters", True)


def best_tokenizers(sample: Sample) -> dict[str, Candidate]:
    """By language. Rare words cost nothing if they can be copied from a language that has words."""
    best = {name: _best(name, sample, copies=True) for name in sample.counts if sample.rows(name)}
    if inflection := sample.inflection:  # a stem is copied only if both are cut alike
        spaced = is_spaced(sample.texts(inflection.lemma))
        return dict.fromkeys(
            best, WORDS if spaced else DECOMPOSED if DECOMPOSED in best.values() else LETTERS
        )
    whole = {name for name in best if not best[name].cuts_words}
    alone = whole.difference(*(names for names in sample.paired if whole.issuperset(names)))
    return best | {name: _best(name, sample, copies=False) for name in alone}


def _best(name: str, sample: Sample, copies: bool) -> Candidate:
    rows = {row[name]: row for row in sample.rows(name)}  # a text that recurs is no new evidence
    texts, least = _without_copies(name, list(rows.values())) if copies else list(rows), math.inf
    for candidate in _candidates(name, list(rows), sample, copies):
        tokenizer = TOKENIZERS.parse(candidate.options).fit(texts)
        bits = description_length(split := list(map(tokenizer.split, texts)))
        whole = (max(map(len, tokens), default=0) > 0.75 * len("".join(tokens)) for tokens in split)
        if fmean(whole) > 0.5:  # most texts are all but one token, so it can write no new one
            bits *= UNSEEN
        if bits < (1 - candidate.margin) * least:
            best, least = candidate, bits
    return best


def _candidates(name: str, texts: list[str], sample: Sample, copies: bool) -> Iterator[Candidate]:
    """From the coarsest to the finest."""
    rows, related = sample.rows(name), sample.kinship[name] > RELATED
    compared = related and sample.are_relatives  # sound by sound, as the user has parted them
    yield WORDS
    if is_spaced(texts) and fmean(len(token) > 5 for token in " ".join(texts).split()) < 0.05:
        yield from () if compared else [MODIFIERS]
        return
    count = len({tuple(row.items()) for row in rows})
    labels = are_labels(len(texts), count) or len(texts) <= min(MOST_LABELS, count / LABELLED)
    labels &= not related  # a lemma stands beside many forms too
    short = fmean(map(len, texts)) <= longest(sample.kinship[name])
    some = rows[:300] if copies else []
    words = [(_WORD.findall(row[name]), _WORD.findall(translation(name, row))) for row in some]
    words = [pair for pair in words if all(pair)]
    # Subwords part punctuation too, and can spell a word that no pair has, but seldom copy one.
    if not compared and (labels or short or (words and copied(words) > COPIED_WORDS)):
        yield PUNCTUATION
    if labels:
        return
    if short:
        yield from (LETTERS, DECOMPOSED)
    elif not (copies and _copies_names(name, rows) and sample.kinship[name] < NEAR_COPIES):
        pairs = sample.translated[name] or sample.counts[name]
        shown = min(20, max(5, 200 / math.sqrt(pairs)))  # times that the pairs show a subword
        share = float(f"{min(1, shown / pairs):.2g}")
        yield Candidate({"kind": "bpe", "size": 8000, "min_frequency": share}, "subwords", True)


def description_length(texts: Sequence[Sequence[str]]) -> float:
    """The bits of texts under a unigram model, with a byte for each letter of each kind of token.

    A token that only one text has would be unknown if that text were held out, so it costs more.

    >>> description_length([["a"], ["a"]]), description_length([["a"], ["b"]])
    (20.0, 134.0)
    """
    counts = Counter(token for text in texts for token in text)
    spread = Counter(token for text in texts for token in set(text))
    total = counts.total() + len(texts)  # each has an end
    bits = sum(count * math.log2(total / count) for count in (*counts.values(), len(texts)))
    return bits + sum(
        8 * (1 + len(unicodedata.normalize("NFD", token))) * (1 if texts > 1 else UNSEEN)
        for token, texts in spread.items()
    )


def _rare_words(name: str, rows: Sequence[Row]) -> list[tuple[set[str], set[str]]]:
    """Of each row, the words that no other text of the language has, and those that it copies."""
    words = {row[name]: set(_WORD.findall(row[name])) for row in rows}
    spread = Counter(word for text in words for word in words[text])
    rare = ({word for word in words[row[name]] if spread[word] == 1} for row in rows)
    translations = (_WORD.findall(translation(name, row)) for row in rows)
    return [(a, a.intersection(b)) for a, b in zip(rare, translations, strict=True)]


def _without_copies(name: str, rows: Sequence[Row]) -> list[str]:
    """A language's texts, with one word for all the rare ones that a model can copy."""

    def blanked(text: str, copies: set[str]) -> str:
        return _WORD.sub(lambda word: "x" if word[0] in copies - {text} else word[0], text)

    copies = (words for _, words in _rare_words(name, rows))
    return list(map(blanked, (row[name] for row in rows), copies))


def _copies_names(name: str, rows: Sequence[Row]) -> bool:
    """Whether translations copy many of its rare words, as programs do with names."""
    rare, copies = (sum(map(len, side)) for side in zip(*_rare_words(name, rows), strict=True))
    return copies > COPIED_NAMES * rare
