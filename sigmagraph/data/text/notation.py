"""How people write a word in a cell: with remarks, variants and optional sounds, or unspaced.

Each convention turns a text into the answers that it stands for. It is given the `sounds` of a
column of spaced phones, and none for a column of ordinary spelling.
"""

from collections.abc import Callable, Collection
from functools import lru_cache
from itertools import product

import regex

from sigmagraph.data.text.spelling import LETTER, likeness

Sounds = frozenset[str]

MARKS = regex.compile(r"[][(){},;/~?\n]|\s['‘\"“„«]\S")
MOST_OPTIONAL = 3  # parts of one word
_BRACKETED = regex.compile(r"\(([^()]*)\)|\[([^][]*)\]|\{([^{}]*)\}")
_GLOSS = regex.compile(r"(?<=\S)\s+['‘\"“„«]\S.*?\S['’\"”“»](?=\s*($|[,;]))")
_SEPARATOR = regex.compile(r"[,;\n]|\s[/~]\s")
# A letter with its accents, tie and modifiers, or a tone.
_SOUND = r"[\p{N}˥-˩]+|\X(?:(?<=[\u0361\u035c])\X)?(?:\p{Lm}\p{M}*|:)*"


def without_remarks(text: str, sounds: Sounds) -> list[str]:
    """
    >>> without_remarks("raza(n) (old, rare) 'water'", Sounds())
    ['raza(n)']
    """
    bare = _BRACKETED.sub(lambda part: part[0] if _is_optional(part, sounds) else " ", text)
    return [regex.sub(r"^/([^/]+)/$", r"\1", _GLOSS.sub("", bare))]


def without_doubt(text: str, sounds: Sounds) -> list[str]:
    """
    >>> without_doubt("gora?", Sounds())
    ['gora']
    """
    return [text.strip("? ")]


def as_variants(text: str, sounds: Sounds) -> list[str]:
    """Without spaces around it, `~` may be a nasal and `/` a spelling, so the sides must be alike.

    >>> as_variants("topa, wiri / topu~topo", Sounds()), as_variants("k á/a", Sounds("k"))
    (['topa', ' wiri', 'topu', 'topo'], ['k á/a'])
    """
    answers: list[str] = []
    for answer in _SEPARATOR.split(text):
        first, *others = parts = regex.split("[/~]", answer)
        alike = all(
            part[:1] == first.strip()[:1] and likeness(first, part) > 0.5 for part in others
        )
        spaced = sounds and " " in answer.strip()
        answers += parts if alike else [answer] if spaced else answer.split("/")
    return answers


def with_and_without(text: str, sounds: Sounds) -> list[str]:
    """
    >>> with_and_without("(a)ma(n)", Sounds())
    ['aman', 'ama', 'man', 'ma']
    """
    pieces = [piece for piece in _BRACKETED.split(text) if piece is not None]
    optional = (_is_optional(part, sounds) for part in _BRACKETED.finditer(text))
    if len(pieces) > 2 * MOST_OPTIONAL + 1 or not all(optional):
        return [text]
    ways = ([piece, ""] if place % 2 else [piece] for place, piece in enumerate(pieces))
    return list(map("".join, product(*ways)))


def as_meant(text: str, sounds: Sounds) -> list[str]:
    """`ó/o` says that the source wrote ó, and that the sound is o.

    >>> as_meant("n ó/o h/", Sounds("n"))
    ['n o ']
    """
    return [regex.sub(r"\S*/", "", text) if sounds else text]


def with_spaces(text: str, sounds: Sounds) -> list[str]:
    """
    >>> with_spaces("tʃaːtʰa⁵⁵", Sounds(["t", "tʃ", "a"]))
    ['tʃ aː tʰ a ⁵⁵']
    """
    whole = not sounds or " " in text or text in sounds or text.isupper()
    return [text if whole else " ".join(_longest_first(sounds).findall(text))]


CONVENTIONS: dict[str, Callable[[str, Sounds], list[str]]] = {
    "remarks": without_remarks,
    "a question mark": without_doubt,
    "several answers": as_variants,
    "optional sounds": with_and_without,
    "a spelling before a slash": as_meant,
    "no spaces between their sounds": with_spaces,
}


def answers_by(convention: str, texts: Collection[str], sounds: Sounds) -> list[str]:
    """What one convention makes of a cell's texts. One that it would leave no letter of stays."""
    answers: list[str] = []
    for text in texts:
        read = CONVENTIONS[convention](text, sounds)
        words = [" ".join(answer.split()) for answer in read if LETTER.search(answer)]
        answers += words if words and read != [text] else [text]
    return list(dict.fromkeys(answers))


def _is_optional(part: "regex.Match[str]", sounds: Sounds) -> bool:
    inside, before, after = part[0][1:-1], part.string[: part.start()], part.string[part.end() :]
    if not LETTER.search(before + after):  # the whole word is in brackets
        return True
    if part[1] is None or not LETTER.search(inside):
        return False
    if sounds and all(len(sound) == 1 or sound in sounds for sound in inside.split()):
        return True
    short = len(LETTER.findall(inside)) <= 2 and before[-1:].strip() != ""
    return " " not in inside and (short or after[:1].isalpha())


@lru_cache(64)
def _longest_first(sounds: Sounds) -> "regex.Pattern[str]":
    known = "|".join(map(regex.escape, sorted(sounds, key=lambda sound: (-len(sound), sound))))
    return regex.compile(rf"(?:{known})(?![\p{{M}}\p{{Lm}}:])|{_SOUND}")
