"""The words of each row, aligned so that a column, or site, holds sounds that correspond."""

import unicodedata
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from statistics import fmean

import regex
import torch
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cdist

from sigmagraph.data.text.language import LanguageOptions
from sigmagraph.data.text.spelling import LETTER, romanised
from sigmagraph.data.text.tokenizers import Pattern, Words
from sigmagraph.data.text.vocabulary import Vocabulary
from sigmagraph.edges.counts.alignment import Alignment
from sigmagraph.graph.budget import spaced
from sigmagraph.nn.symbols import Symbols
from sigmagraph.structure.lattice import ADD, PAIR

Word = tuple[str, ...]
"""Its sounds. Once it is aligned, a gap is the empty text."""

Row = Mapping[str, Word]
Split = Callable[[str], Word]

LONGEST = 20  # sounds, on average; sentences do not align letter by letter
MOST_WORDS = 2.2  # in a text, on average; a name may have two
MOST_SOUNDS = 1000
FITTED, BATCH = 3000, 1000  # pairs
VOWEL, CONSONANT, TONE = "vowel", "consonant", "tone"


def splitter(texts: Sequence[str]) -> Split | None:
    """What cuts these texts into phones or letters, unless they are phrases or sentences.

    The tokenizer will not do, since its tokens may be whole words or pieces of them.
    """
    if not (pieces := " ".join(texts).split()):
        return None
    parted = len(pieces) > 1.5 * len(texts) and fmean(map(len, pieces)) < 2.5
    sound = regex.compile(r"[^\s+]+" if parted else r"(?!\+)\X")  # `+` parts morphemes

    def split(text: str) -> Word:
        signs = sound.findall(unicodedata.normalize("NFC", text))
        return tuple(letter for sign in signs for letter in _letters(sign))

    words = list(map(split, spaced(texts, FITTED)))
    if fmean(map(len, words)) > LONGEST or len(set().union(*words)) > MOST_SOUNDS:
        return None
    whole = parted or len(pieces) <= MOST_WORDS * len(texts)
    return (lambda text: split(text)[: 4 * LONGEST]) if whole else None


def symbols_of(options: LanguageOptions, texts: Sequence[str]) -> Split | None:
    """What cuts a language's words into the signs that are matched, unless it has sentences."""
    if not (split := splitter(texts)):
        return None
    own = options.tokenizer if isinstance(options.tokenizer, Words | Pattern) else None
    # A capital only marks a name's beginning, unless it is a sign of its own.
    fold = str.lower if 2 * sum(map(str.istitle, texts)) > len(texts) else options.fold
    if own and fmean(len(own.split(text)) for text in texts[:100]) > MOST_WORDS:
        return lambda text: tuple(own.split(fold(text)))
    return lambda text: split(fold(text))


def words_of(rows: Sequence[Mapping[str, str]]) -> list[dict[str, Word]]:
    """The rows' cells as sounds, in the languages that have words."""
    names = dict.fromkeys(name for row in rows for name in row)
    splits = {n: split for n in names if (split := splitter([r[n] for r in rows if n in r]))}
    return [{n: word for n in row if n in splits and (word := splits[n](row[n]))} for row in rows]


@cache
def kind_of(sound: str) -> str:
    """
    >>> [kind_of(sound) for sound in ("ɯː", "j", "я", "ʔ", "⁵⁵")]
    ['vowel', 'consonant', 'vowel', 'consonant', 'tone']
    """
    if not (letter := LETTER.search(sound)):
        return TONE
    return VOWEL if letter[0] == "ɯ" or romanised(letter[0])[-1:] in tuple("aeiouy") else CONSONANT


def aligned(rows: Sequence[Row]) -> list[dict[str, Word]]:
    """Each word is aligned with the most typical of its row, by edits that all rows have taught."""
    centres = list(map(_centre, rows))
    pairs = {(c, word): None for c, row in zip(centres, rows, strict=True) for word in row.values()}
    moves = _moves(sorted((pair for pair in pairs if pair[0] != pair[1]), key=lambda p: len(p[0])))
    return [_joined(centre, row, moves) for centre, row in zip(centres, rows, strict=True)]


def batches(pairs: Sequence[tuple[Sequence[int], Sequence[int]]]) -> list[tuple[Symbols, Symbols]]:
    """Pairs of ids as an `Alignment` takes them, `BATCH` at a time."""
    parts = (zip(*pairs[n : n + BATCH], strict=True) for n in range(0, len(pairs), BATCH))
    return [(Symbols.of(first), Symbols.of(second)) for first, second in parts]


def _letters(sign: str) -> Sequence[str]:
    """A syllable of Hangul is written in letters."""
    return unicodedata.normalize("NFD", sign) if "가" <= sign <= "힣" else [sign]


def _centre(row: Row) -> Word:
    if len(words := list(row.values())) < 3:
        return words[0] if words else ()
    distances = cdist(words, words, scorer=Levenshtein.normalized_distance).sum(1).round(4)
    return min(zip(distances, words, strict=True), key=lambda w: (w[0], -len(w[1])))[1]


Moves = dict[tuple[Word, Word], list[list[str]]]
"""For two words, what the second has before, at and after each sound of the first."""


def _moves(pairs: Sequence[tuple[Word, Word]]) -> Moves:
    sounds = Vocabulary(dict.fromkeys(sound for pair in pairs for word in pair for sound in word))
    alignment = Alignment(len(sounds), len(sounds), any(set(a) & set(b) for a, b in pairs))
    kinds = torch.zeros(len(sounds), dtype=torch.long)
    order = [(VOWEL, CONSONANT, TONE).index(kind_of(sound)) for sound in sounds.tokens]
    kinds[sounds.encode(sounds.tokens)] = kinds.new_tensor(order)
    alignment.pairs += kinds[:, None] == kinds  # EM starts from vowels that go with vowels

    ids = [(sounds.encode(first), sounds.encode(second)) for first, second in pairs]
    alignment.fit(batches(spaced(ids, FITTED)))
    moves: Moves = {pair: [[] for _ in range(2 * len(pair[0]) + 1)] for pair in pairs}
    for number, batch in enumerate(batches(ids)):
        for row, read, written, kind in alignment.best(*batch).tolist():
            if kind in (PAIR, ADD):
                pair = pairs[number * BATCH + row]
                moves[pair][2 * read + (kind == PAIR)].append(pair[1][written])
    return moves


def _joined(centre: Word, row: Row, moves: Moves) -> dict[str, Word]:
    same: list[list[str]] = [*(slot for sound in centre for slot in ([], [sound])), []]
    slots = {name: moves.get((centre, word), same) for name, word in row.items()}
    widths = [max(map(len, column)) for column in zip(*slots.values(), strict=True)]

    def padded(place: int, sounds: list[str]) -> list[str]:
        gaps = [""] * (widths[place] - len(sounds))
        return sounds + gaps if place else gaps + sounds

    return {n: tuple(s for slot in enumerate(slots[n]) for s in padded(*slot)) for n in row}
