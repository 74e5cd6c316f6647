"""Choosing a language's tokenizer: the one that describes its texts in the fewest bits."""

import math
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Any, NamedTuple

import regex

from sigmagraph.data.items import are_labels
from sigmagraph.data.text.spelling import is_spaced, kinship
from sigmagraph.data.text.tokenizers import TOKENIZERS
from sigmagraph.training.defaults.sample import RELATED, Row, Sample

LONGEST_WORD = 24  # letters, on average. Shorter texts need no subwords.
UNSEEN = 4  # how many times a token is paid for if only one text has it
# The share of the bits that a candidate must save. A model learns less readily from parts of words.
BETWEEN_WORDS, INSIDE_WORDS = 0.02, 0.15
COPIED_NAMES = 0.3  # of the rare words
NEAR_COPIES = 0.35  # the `kinship` of texts that differ in their spelling more than in their words

PUNCTUATION_APART = {"kind": "pattern", "pattern": r"\w+"}
# A modifier letter after a symbol is a token. That it would join the next symbol implies the space.
MODIFIERS_APART = {"kind": "pattern", "pattern": r"\p{Lm}?[^\s\p{Lm}]+"}
_WORD = regex.compile(r"\w+")


class Candidate(NamedTuple):
    """A tokenizer as a graph file would name it, what its tokens are, and what it must save."""

    options: Any
    tokens: str
    margin: float


def tokenizer_for(name: str, sample: Sample) -> tuple[Any, str]:
    """As a graph file would name it, and the reason. Only rows with a translation count."""
    rows = {row[name]: row for row in sample.rows(name)}  # a text that recurs is no new evidence
    texts, least = _without_copies(name, list(rows.values())), math.inf
    for candidate in _candidates(name, list(rows), sample):
        tokenizer = TOKENIZERS.parse(candidate.options).fit(texts)
        bits = description_length(split := list(map(tokenizer.split, texts)))
        if 2 * sum(len(tokens) == 1 for tokens in split) > len(split):  # it can write no new text
            bits *= UNSEEN
        if bits < (1 - candidate.margin) * least:
            best, least = candidate, bits
    return best.options, f"its texts are shortest to describe as {best.tokens}"


def _candidates(name: str, texts: Sequence[str], sample: Sample) -> Iterator[Candidate]:
    """From the coarsest to the finest."""
    related = sample.kinship[name] > RELATED
    compared = related and sample.are_relatives  # sound by sound, as the user has parted them
    yield Candidate("word", "what stands between spaces", 0)
    if is_spaced(texts):
        yield from [Candidate(MODIFIERS_APART, "symbols and modifiers", BETWEEN_WORDS)] * (
            not compared
        )
        return
    if not compared:
        yield Candidate(PUNCTUATION_APART, "words and punctuation", BETWEEN_WORDS)
    rows = {tuple(row.items()) for row in sample.rows(name)}
    if are_labels(len(texts), len(rows)) and not related:  # a lemma stands beside many forms too
        return
    if fmean(map(len, texts)) <= LONGEST_WORD:
        yield Candidate("char", "letters", INSIDE_WORDS)
        yield Candidate({"kind": "char", "decompose": True}, "parts of letters", INSIDE_WORDS)
    elif not _copies_names(name, sample.rows(name)):
        pairs = sample.translated[name] or sample.counts[name]
        shown = min(20, max(5, 200 / math.sqrt(pairs)))  # times that the pairs show a subword
        share = float(f"{min(1, shown / pairs):.2g}")
        yield Candidate(
            {"kind": "bpe", "size": 8000, "min_frequency": share}, "subwords", INSIDE_WORDS
        )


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
    translations = (_WORD.findall(_translation(name, row)) for row in rows)
    return [(a, a.intersection(b)) for a, b in zip(rare, translations, strict=True)]


def _without_copies(name: str, rows: Sequence[Row]) -> list[str]:
    """A language's texts, with one word for all the rare ones that a model can copy."""

    def blanked(text: str, copied: set[str]) -> str:
        return _WORD.sub(lambda word: "x" if word[0] in copied - {text} else word[0], text)

    copies = (copied for _, copied in _rare_words(name, rows))
    return list(map(blanked, (row[name] for row in rows), copies))


def _copies_names(name: str, rows: Sequence[Row]) -> bool:
    """Whether translations that are unlike their source copy many of its rare words.

    Programs do so with names. A model soon learns to copy one token, but not a row of subwords.
    """
    rare, copied = (sum(map(len, side)) for side in zip(*_rare_words(name, rows), strict=True))
    pairs = [(row[name], _translation(name, row)) for row in rows[:300]]
    return copied > COPIED_NAMES * rare and kinship(pairs) < NEAR_COPIES


def _translation(name: str, row: Row) -> str:
    return " ".join(text for other, text in row.items() if other != name)
