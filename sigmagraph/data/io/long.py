"""Long word lists, which have a row for each form, and the cognate sets that those make up."""

import logging
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count
from typing import NamedTuple

from sigmagraph.config.options import Options
from sigmagraph.data.io.grid import Columns, Guessed, OneOrMore, header_key
from sigmagraph.data.io.rows import Label, Row
from sigmagraph.data.text.normalisation import clean
from sigmagraph.data.text.twins import plain
from sigmagraph.errors import UserError, unknown

log = logging.getLogger(__name__)

BOUNDARY = re.compile(r"(?<!\S)[+_#◦](?!\S)|\+")
_NOTHING = re.compile(r"(?i)[-?0]|n/?a|nan|null|none|false|no|#\S+")
# What a spreadsheet makes of one number: 1,380, or 1380.0.
_FORMATTED = re.compile(r"-?\d{1,3}([,. ]\d{3})+|-?\d+[.,]0+")
_HEADERS = {  # the preferred one first
    "language": "doculect, language id, language, language name, taxon, taxa, variety, dialect",
    "concept": "concept, parameter id, concept id, parameter, gloss, meaning",
    "form": "segments, tokens, ipa, transcription, form, word, counterpart, value",
    "morphemes": "cogids, partial cognacy",
    "cognates": "cogid, cognateset id, cognate set, cognateset, cognacy, cognate class, cognate",
    "loan": "loan, borrowing, borrowed",
}


class Long(Options):
    """The headers of a long word list's columns."""

    language: str
    form: OneOrMore[str]  # of several, a row's first that has text
    concept: str | None = None
    cognates: str | None = None  # the form's set
    morphemes: str | None = None  # a set for each part between `+` signs
    loan: str | None = None

    @classmethod
    def among(cls, headers: Iterable[str]) -> "Long | None":
        """The columns of a table that has the usual headers."""
        by_key = {header_key(header): header for header in headers}
        found = {
            role: [by_key[key] for key in keys.split(", ") if key in by_key]
            for role, keys in _HEADERS.items()
        }
        grouped = found["concept"] or found["cognates"] or found["morphemes"]
        if not (found["language"] and found["form"] and grouped):
            return None
        firsts = {role: names[0] for role, names in found.items() if names}
        return cls.model_validate(firsts | {"form": found["form"]})

    def forms(self, place: str, cells: Mapping[str, str]) -> Iterator["Form"]:
        """What a row says, given its cells by `header_key`: a form for each set that it is in."""

        def cell(header: str | None) -> str:
            return clean(cells.get(header_key(header), "")) if header else ""

        text = next(filter(None, map(cell, self.form)), "")
        written = [cells.get(header_key(header)) for header in self.form]
        guesses = [old.guess for old in written if isinstance(old, Guessed) and not text]
        text, named = "".join(guesses[:1]) or text, (cell(self.language), cell(self.concept))
        lent, sets = (
            "" if _NOTHING.fullmatch(value := cell(header)) else value
            for header in (self.loan, self.morphemes or self.cognates)
        )
        if _FORMATTED.fullmatch(sets := plain(sets)) and not self.morphemes:
            sets = re.sub(r"[.,]0{1,2}$|[,. ]", "", sets)
        form = Form(place, *named, text, "", bool(lent), bool(guesses))
        numbered = self.morphemes or re.fullmatch(r"[-\d\s,;?]*", sets)
        ids = re.findall(r"-?\w+", sets) if numbered else [sets]
        texts = BOUNDARY.split(text) if self.morphemes else [text] * len(ids)
        if ids and len(ids) != len(texts):
            log.warning(f"{place}: {len(ids)} sets for {len(texts)} morphemes, so it is in no set")
        for name, part in (
            zip(ids, texts, strict=True) if ids and len(ids) == len(texts) else [("", text)]
        ):
            loan = form.loan or name[:1] == "-"  # as LingPy marks one
            name = "" if name == "0" else name.removeprefix("-")
            yield form._replace(text=part, cognate_set=name, loan=loan)


class Form(NamedTuple):
    """A word, or one of its morphemes, as a member of a set."""

    place: str  # where a person finds it
    language: str
    concept: str
    text: str
    cognate_set: str
    loan: bool
    guessed: bool  # by an earlier `fill`, and not edited since

    @property
    def sounds(self) -> str:
        """Its text without boundaries."""
        return " ".join(BOUNDARY.sub("", self.text).split())


class CognateSet(NamedTuple):
    """One row of the list, as its languages see it."""

    concept: str
    name: str
    forms: dict[str, list[Form]]  # by language
    is_open: bool  # whether the other languages have gaps in it


@dataclass(frozen=True)
class LongTable:
    """A word list's forms. Where it has no cognate sets, each concept is one."""

    name: str
    columns: Long
    rows: Mapping[str, Mapping[str, str]]  # by place, the cells by their `header_key`
    forms: Sequence[Form]
    concepts: Mapping[str, str] = field(default_factory=dict)  # their names, by their ids
    names: Mapping[str, str] = field(default_factory=dict)  # and those of the languages

    @classmethod
    def of(cls, name: str, columns: Long, rows: Mapping[str, Mapping[str, str]]) -> "LongTable":
        """From its rows. Sets of morphemes take the place of those of words, if it has any."""
        morphemes = (row.get(header_key(columns.morphemes or "\0"), "") for row in rows.values())
        if not any(map(str.strip, morphemes)):
            columns = columns.model_copy(update={"morphemes": None})
        forms = [form for place in rows for form in columns.forms(place, rows[place])]
        for form in (form for form in forms if form.sounds and not form.language):
            raise UserError(f"{name}, {form.place}: the form {form.text!r:.60} has no language")
        if not (forms := [form for form in forms if form.language]):
            raise UserError(f"{name} has a header, but no forms below it")
        return cls(name, columns, rows, forms)

    @cached_property
    def languages(self) -> list[str]:
        """Their ids, as each is first spelled."""
        ids = {header_key(form.language): form.language for form in reversed(self.forms)}
        return list(dict.fromkeys(ids[header_key(form.language)] for form in self.forms))

    @cached_property
    def sets(self) -> list[CognateSet]:
        """In the order of their first forms."""
        known = {(form.concept, form.cognate_set) for form in self.forms if form.cognate_set}
        ids, concepts = Counter(name for _, name in known), {concept for concept, _ in known}
        # Sets may be numbered within each concept, and then most concepts have the first.
        first = max((ids[name] for name in "1aA"), default=0)
        local = 2 * first > len(concepts) and (len(ids) <= len(concepts) or first > 2)
        groups: dict[object, list[Form]] = {}
        for number, form in enumerate(self.forms):
            key = (form.concept * (local or not known), form.cognate_set)
            alone = not (form.cognate_set if known else form.concept)
            groups.setdefault(number if alone else key, []).append(form)
        sets = []
        for group, forms in groups.items():
            by_language: dict[str, list[Form]] = {}
            for form in forms:
                by_language.setdefault(header_key(form.language), []).append(form)
            concept = Counter(f.concept for f in forms if not f.guessed).most_common(1)
            is_open = isinstance(group, tuple) and not all(form.loan for form in forms)
            sets += [CognateSet(c, forms[0].cognate_set, by_language, is_open) for c, _ in concept]
        return sets

    def labels(self) -> list[Label]:
        """Of the sets."""
        return [
            Label(self.concepts.get(s.concept) or s.concept, s.name, {"": s.name})
            for s in self.sets
        ]

    def ids(self, columns: Columns, languages: Collection[str]) -> dict[str, str]:
        """The list's id for each of these languages that it has."""
        ids = {header_key(self.names.get(id_) or id_): id_ for id_ in self.languages}
        ids |= {header_key(id_): id_ for id_ in self.languages}
        wanted = {name: str(columns.get(name, [name])[0]) for name in languages or columns}
        found = {name: ids[key] for name in wanted if (key := header_key(wanted[name])) in ids}
        if not found:
            problem = unknown("language", next(iter(wanted.values())), self.languages)
            raise UserError(f"{self.name}: {problem}")
        return found

    def select(
        self, columns: Columns, languages: Collection[str]
    ) -> tuple[list[str], Iterator[Row]]:
        """The languages, and a row for each set. A loan obeys no sound law, and leaves no gap."""
        keys = {name: header_key(id_) for name, id_ in self.ids(columns, languages).items()}

        def row(cognates: CognateSet) -> Iterator[tuple[str, list[str]]]:
            for name, key in keys.items():
                forms = [f for f in cognates.forms.get(key, ()) if f.sounds and not f.guessed]
                own = list(dict.fromkeys(form.sounds for form in forms if not form.loan))
                if own or (cognates.is_open and not forms):
                    yield name, own

        return list(keys), (dict(row(cognates)) for cognates in self.sets)


def new_ids(old: Collection[str]) -> Iterator[str]:
    """Ids for more rows: the next numbers, if the old ones are numbers.

    >>> next(new_ids(["7", "12"])), next(new_ids(["a", "guess-1"]))
    ('13', 'guess-2')
    """
    if all(map(str.isdecimal, taken := set(old) - {""})):
        return map(str, count(max(map(int, taken), default=0) + 1))
    return (name for number in count(1) if (name := f"guess-{number}") not in taken)
