"""Telling which columns of an unknown table are languages, and which hold ids, glosses or notes."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from statistics import median

import regex
from anyascii import anyascii

from sigmagraph.data.guessing.relatives import (
    FAMILY,
    Rows,
    are_codes,
    are_words,
    families,
    kinship_with,
)
from sigmagraph.data.io.grid import header_key
from sigmagraph.data.text.bundles import are_unimorph
from sigmagraph.data.text.spelling import LETTER, RELATED, is_spaced

DISTANT = 0.01  # the least kinship with a family's other languages


def _words(words: str) -> re.Pattern[str]:
    return re.compile(rf"\b({words.replace(' ', '|')})s?\b")


_IDS = _words("id cogid crossid cogset uid uuid guid idx index")
_NUMBERING = _words("no nr row item key cognate cognacy page unnamed")
_GLOSSES = _words(
    "gloss glosse concept concepticon meaning parameter sense definition "
    "bedeutung glosa glose significado concepto conceito sens znachenie"
)
_NOTES = _words(
    "note comment remark notas anmerkung anmerkungen bemerkung kommentar commentaire comentario "
    "primechanie primechaniya url citation bibliography category domain semantic pos speech date"
)
_SOURCES = _words("source reference")  # notes in a word list, but languages beside a target
_TARGETS = _words("target translation hypothesis")
_NUMERALS = _words("digit numeral decimal arabic")
_GLOSSING_LANGUAGES = _words("english eng en french spanish portuguese german russian chinese")
_HAN = regex.compile(r"\p{Han}")  # one such character is a word
_QUOTING = re.compile(r"[.:_]\s*\w{2}|[-_]\d+$")
_LANGUAGE_NAMES = re.compile("doculect|language( id| name)?|variety|taxon")


@dataclass(frozen=True)
class Finding:
    """What a column was found to be."""

    header: str
    name: str  # that it has, or would have, as a language
    left_out: str | None  # why it is not taken for a language


@dataclass(frozen=True)
class _Table:
    """What a column is judged against, gathered once for all of them."""

    headed: bool
    coded: bool  # no header is longer than a language's code
    targets: set[str]  # the headers that name a target
    spaced: int  # columns of spaced phones


def survey(
    headers: Sequence[str], columns: Sequence[Sequence[str]], rows: Rows[int] = ()
) -> list[Finding]:
    """A finding for each column, from its header, its cells that have text, and their `rows`."""
    table = _Table(
        headed=any(headers),
        coded=all(len(_plain(header)) <= 3 for header in headers),
        targets={header for header in headers if _TARGETS.search(_plain(header))},
        spaced=sum(map(is_spaced, columns)),
    )
    findings = [
        Finding(header, name, _by_header(header, cells, table) or _by_cells(header, cells, table))
        for header, name, cells in zip(headers, language_names(headers), columns, strict=True)
    ]
    family = set[int]().union(*(group for group in families(rows) if len(group) >= FAMILY))
    kinships = [kinship_with(place, family, rows) for place in range(len(columns)) if family]
    for place, kin in enumerate(kinships):
        if columns[place] and (headers[place] or not table.headed):
            usual = median(kinships[other] for other in family)
            reason = _by_kinship(findings[place], columns[place], kin, usual)
            findings[place] = replace(findings[place], left_out=reason)
    # A graph needs two languages, so beside only one, the glosses or the numbers are the other.
    doubtful = [place for place, cells in enumerate(columns) if cells and findings[place].left_out]
    doubtful.sort(key=lambda place: _is_clerical(headers[place]))
    for place in doubtful[: max(0, 2 - sum(not finding.left_out for finding in findings))]:
        if not _is_clerical(headers[place]):
            findings[place] = replace(findings[place], left_out=None)
    return findings


def language_names(headers: Sequence[str]) -> list[str]:
    """A valid and distinct name for each header. One that is a valid name already keeps it.

    >>> language_names(["Old Norse", "Old_Norse", "Русский", "2nd", "?"])
    ['Old_Norse_2', 'Old_Norse', 'Russkiy', 'lang_2nd', 'column_5']
    """
    names: dict[int, str] = {}
    taken: set[str] = set()
    numbers: dict[str, int] = {}  # the last that each stem was given
    valid = [bool(re.fullmatch("[A-Za-z][A-Za-z0-9_]*", header)) for header in headers]
    for place in sorted(range(len(headers)), key=lambda place: not valid[place]):
        letters = re.findall("[A-Za-z0-9]+", re.sub("['`]", "", anyascii(headers[place])))
        stem = headers[place] if valid[place] else "_".join(letters) or f"column_{place + 1}"
        name = stem = f"lang_{stem}" if stem[0].isdigit() else stem
        while header_key(name) in taken:
            numbers[stem] = numbers.get(stem, 1) + 1
            name = f"{stem}_{numbers[stem]}"
        taken.add(header_key(name))
        names[place] = name
    return [names[place] for place in range(len(headers))]


def _plain(header: str) -> str:
    """A header as lower-case words: `ConceptID` is `concept id`."""
    split = re.sub("(?<=[a-z])(?=[A-Z])", " ", anyascii(header))
    return " ".join(re.findall("[a-z]+", split.lower()))


def names_glosses(header: str) -> bool:
    """Whether a header is a usual one for the meanings of words."""
    return bool(_GLOSSES.search(_plain(header))) and not _IDS.search(_plain(header))


def _is_clerical(header: str) -> bool:
    return bool(_IDS.search(_plain(header)) or _NOTES.search(_plain(header)))


def _mostly(tests: Iterable[object]) -> bool:
    results = list(map(bool, tests))
    return sum(results) >= 0.9 * len(results)


def _by_kinship(finding: Finding, cells: Sequence[str], kin: float, usual: float) -> str | None:
    """In a word list the cells decide. Only where they are in doubt does the header count."""
    # Notes and ids may quote a word, but with punctuation or a number.
    quoting = finding.left_out and 2 * sum(bool(_QUOTING.search(cell)) for cell in cells) > len(
        cells
    )
    if kin > max(RELATED, usual / 2) and are_words(cells) and not quoting:
        return finding.left_out if names_glosses(finding.header) else None  # English may be kin
    if finding.left_out or kin > max(DISTANT, usual / 4) or is_spaced(cells) or are_unimorph(cells):
        return finding.left_out
    if are_codes(cells) and 5 * len(set(cells)) < len(cells):
        return "it holds codes, such as those of cognate classes"
    numerals = _NUMERALS.search(_plain(finding.header))
    return None if numerals else "its cells are unrelated to the words of their rows"


def _by_header(header: str, cells: Sequence[str], table: _Table) -> str | None:
    words = _plain(header)
    if not cells:
        return "it has no text"
    if is_spaced(cells) and header:  # phones are a language, whatever it is called
        return None
    numbered = _mostly(re.fullmatch(r"\S*\d\S*|[\d ]+", cell) for cell in cells)
    # Among other codes, `id` is Indonesian, as `no` is Norwegian.
    code = words == "id" and table.coded
    if (_IDS.search(words) and (numbered or not code)) or (_NUMBERING.search(words) and numbered):
        return "it holds ids"
    if _GLOSSES.search(words):
        return "it holds glosses"
    beside_a_target = any(target != header for target in table.targets)
    if _NOTES.search(words) or (_SOURCES.search(words) and not beside_a_target):
        return "it holds notes"
    if _LANGUAGE_NAMES.fullmatch(words):
        return "it names each row's language, and no column says which rows belong together"
    return "it has no header" if not header and table.headed else None


def _by_cells(header: str, cells: Sequence[str], table: _Table) -> str | None:
    words = _plain(header)
    if all(cell.isdecimal() and len(cell) < 20 for cell in cells) and not _NUMERALS.search(words):
        steps = [int(b) - int(a) for a, b in pairwise(cells)]
        if steps and _mostly(0 < step < 10 for step in steps):
            return "it holds running numbers"
    if len(cells) >= 10 and len(set(cells)) == 1:
        return "all its cells are the same"
    if table.spaced >= (2 if _GLOSSING_LANGUAGES.search(words) else 3) and not is_spaced(cells):
        if _mostly(not LETTER.search(cell) for cell in cells):
            return "it holds numbers, among columns of spaced phones"
        if _mostly(len(LETTER.findall(c.split()[0])) > 1 or _HAN.match(c) for c in cells):
            return "it holds whole words, like glosses, among columns of spaced phones"
    return None
