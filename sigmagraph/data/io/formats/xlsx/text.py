"""The text that a workbook's cell shows, from what it stores and how it is formatted."""

import re
import unicodedata
from collections.abc import Sequence
from decimal import ROUND_HALF_UP, Decimal, localcontext
from functools import cache
from typing import NamedTuple

from sigmagraph.data.io.formats.xlsx.package import Element
from sigmagraph.errors import UserError

_ESCAPE = re.compile("_x(00[01][0-9A-F]|005F|FFF[EF])_")
_NOT_XML = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")
_LEVELS = {"superscript": "<super>", "subscript": "<sub>"}
_MARKS = "*†‡§,'’ʼˈˌ°"  # of footnotes and stress, which say the same at any height


class NotText(UserError):
    """A cell, such as a date, that cannot be read as the text that it shows."""

    def __init__(self, message: str, stored: str = "") -> None:
        super().__init__(message)
        self.stored = stored


class Font(NamedTuple):
    """The formatting that changes what a text says."""

    level: str | None = None  # superscript or subscript
    struck: bool = False

    @classmethod
    def of(cls, font: Element) -> "Font":
        """Read it from a style's font, or from a run's properties."""
        align, strike = font.find("{*}vertAlign"), font.find("{*}strike")
        level = None if align is None else align.get("val")
        struck = strike is not None and strike.get("val") not in ("0", "false")
        return cls(level if level in _LEVELS else None, struck)


Runs = Sequence[tuple[str, Font | None]]
"""The pieces of a string. One without a font has that of its cell."""


def escaped(text: str) -> str:
    """A text as Excel stores it, since XML cannot hold every character."""
    return _NOT_XML.sub(lambda match: f"_x{ord(match[0]):04X}_", text)


def unescaped(text: str) -> str:
    """The text that Excel stores so."""
    return _ESCAPE.sub(lambda match: chr(int(match[1], 16)), text)


def runs_of(string: Element) -> Runs:
    """The runs of a shared or an inline string, without its phonetic guides."""
    runs: list[tuple[str, Font | None]] = []
    for piece in string.iterchildren("{*}t", "{*}r"):
        font = piece.find("{*}rPr") if len(piece) else None
        text = piece.findtext("{*}t", "") if len(piece) else piece.text or ""
        runs.append((unescaped(text), None if font is None else Font.of(font)))
    return runs


def formatted(runs: Runs, cell_font: Font) -> str:
    """A string as it is shown.

    >>> formatted([("t", None), ("h", Font("superscript")), ("al", None)], Font())
    'tʰal'
    """
    stored, shown = "".join(text for text, _ in runs), ""
    for text, font in runs:
        level, struck = font or cell_font
        if struck and text.strip():  # a deletion, or a way to write the bar of ɨ
            raise NotText(
                f"{text!r} is struck through, so it may or may not be meant. "
                "Delete that text, or remove the line.",
                stored,
            )
        for character in unicodedata.normalize("NFD", text) if level else ():
            if character not in _forms(level) and not _is_mark(character):
                raise NotText(
                    f"{character!r} is formatted as a {level}, and Unicode has no such character. "
                    "Remove that formatting, or spell it in another way.",
                    stored,
                )
        if level:
            text = "".join(_forms(level).get(c, c) for c in unicodedata.normalize("NFD", text))
        shown += text
    return shown


def number_text(value: float, number_format: str) -> str | None:
    """A number as every program shows it in this format, if they agree."""
    if not abs(value) < 1e15:  # Excel keeps only 15 digits
        return None
    number = Decimal(f"{value:.15g}")
    if number_format.lower() in ("general", "@"):
        return f"{number:zf}"
    if form := re.fullmatch(r"(0+)(?:\.(0+))?", number_format):  # as 000 shows 007
        with localcontext(rounding=ROUND_HALF_UP):  # Python would round 2.5 to 2
            digits = f"{abs(number):0{len(form[0])}.{len(form[2] or '')}f}"
        return "-" * (value < 0 and float(digits) > 0) + digits
    return None


def _is_mark(character: str) -> bool:
    return character in _MARKS or character.isspace() or unicodedata.combining(character) > 0


@cache
def _forms(level: str) -> dict[str, str]:
    """The raised or lowered form of each character. Of two, IPA uses the later: ᵃ and not ª."""
    forms = {}
    for form in map(chr, range(0x20000)):
        codes = unicodedata.decomposition(form).split()
        if len(codes) == 2 and codes[0] == _LEVELS[level]:
            forms[chr(int(codes[1], 16))] = forms[form] = form
    forms["-"] = forms["\N{MINUS SIGN}"]
    return forms | ({"ʔ": "ˀ", "ˀ": "ˀ"} if level == "superscript" else {})  # not in Unicode's data
