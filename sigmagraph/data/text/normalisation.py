"""Letter case, and Unicode's several ways to spell one letter."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Literal

import regex

from sigmagraph.config.options import Options

_BREAKS = re.compile("\r\n|[\n\r\v\f\x1c-\x1e\x85\u2028\u2029]")
_STRAY_DOT = re.compile("i\u0307(?![\u0300-\u0303])")  # Lithuanian keeps it under an accent
# A character with all that normalisation could join to it, or reorder after it.
_LETTER = regex.compile(r"(?s).[\P{ccc=0}\p{NFC_QC=Maybe}]*")
# Signs that people type for one another. The IPA's own is first.
LOOK_ALIKES = "ɡg", "ː:꞉∶", "ʼ'’", "əǝә", "ɛε", "ɣγ", "ɑα", "ɸφ", "ǃ!", "ǀ|"
_TWO_SCRIPTS = "aа", "cс", "eе", "iі", "jј", "oо", "pр", "sѕ", "xх", "yу"  # Latin and Cyrillic


def trimmed(text: str) -> str:
    """A text as it is held: as it was written, without the blanks around it."""
    return text.lstrip("\ufeff").strip()


def clean(text: str) -> str:
    r"""The form in which headers, marks and cells are matched: composed, trimmed and on one line.

    >>> clean(" e\u0301a\u2028b\r")
    'éa b'
    """
    return unicodedata.normalize("NFC", trimmed(_BREAKS.sub(" ", text)))


def lower(text: str, turkish: bool = False) -> str:
    """Lowercase, without the combining dot that Unicode leaves behind of `İ`.

    >>> lower("İKI"), lower("İKI", turkish=True) == "ik\N{LATIN SMALL LETTER DOTLESS I}"
    ('iki', True)
    """
    if turkish:
        text = re.sub("I(?![\u0300-\u036f])", "ı", text)
    return _STRAY_DOT.sub("i", text.lower())


class NormalForm(Options):
    """How a language spells its letters: in one of Unicode's forms, but for some exceptions."""

    base: Literal["NFC", "NFD"] | None = "NFC"  # None leaves a text as it is
    exceptions: dict[str, str] = {}  # from a letter in that form to its usual spelling
    look_alikes: dict[str, str] = {}  # from a sign to the one that is usual in its place

    def __call__(self, text: str) -> str:
        text = unicodedata.normalize(self.base, text) if self.base else text
        if self.look_alikes:
            text = text.translate(str.maketrans(self.look_alikes))
        if not self.exceptions:
            return text
        return _LETTER.sub(lambda letter: self.exceptions.get(letter[0], letter[0]), text)

    @classmethod
    def of(cls, texts: Callable[[], Iterable[str]]) -> "NormalForm":
        r"""The form that spells each letter as the texts most often do.

        >>> form = NormalForm.of(lambda: ["a\u0303 o\u0303 \xe7"])
        >>> form("\xe3 \u0129 \xe7") == "a\u0303 i\u0303 \xe7"
        True
        """
        if all(unicodedata.is_normalized("NFC", text) for text in texts()):  # the quick way
            return cls()
        counts = Counter(letter for text in texts() for letter in _LETTER.findall(text))
        composed, decomposed = (
            sum(
                count for letter, count in counts.items() if unicodedata.is_normalized(form, letter)
            )
            for form in ("NFC", "NFD")
        )
        form = cls(base="NFD" if decomposed > composed else "NFC")
        usual = {form(letter): letter for letter, _ in reversed(counts.most_common())}
        return cls(base=form.base, exceptions={a: b for a, b in usual.items() if a != b})


def look_alikes(signs: Counter[str]) -> dict[str, str]:
    """Where a language has two signs that look alike, the commoner, or that of its own script.

    >>> look_alikes(Counter("ɡaɡg:"))
    {'g': 'ɡ'}
    """
    others = "".join(signs.keys() - set("".join(_TWO_SCRIPTS)))
    latin, cyrillic = (regex.search(rf"\p{{{script}}}", others) for script in ("Latn", "Cyrl"))
    used = ([sign for sign in group if signs[sign]] for group in LOOK_ALIKES)
    usual = {sign: max(group, key=signs.__getitem__) for group in used for sign in group}
    if bool(latin) != bool(cyrillic):
        usual |= {
            sign: pair[bool(cyrillic)] for pair in _TWO_SCRIPTS for sign in pair if signs[sign]
        }
    return {sign: other for sign, other in usual.items() if sign != other}
