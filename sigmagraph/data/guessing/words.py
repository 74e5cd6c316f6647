"""Which conventions of `notation` a table's words follow, and which cells hold no word at all."""

import logging
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean

import regex

from sigmagraph.data.guessing.relatives import FAMILY, Rows, are_codes, columns_of, families
from sigmagraph.data.io.rows import Row, texts_of
from sigmagraph.data.text.notation import (
    CONVENTIONS,
    MARKS,
    Sounds,
    answers_by,
    as_meant,
    with_spaces,
    without_doubt,
)
from sigmagraph.data.text.spelling import LETTER, is_spaced, likeness

log = logging.getLogger(__name__)

STRAY = "no word"
ALIKE = 0.4  # the least `likeness` by which a word vouches for an odd one in its row
UNUSUAL = 0.1  # of a column's cells
# Between only two columns, a convention that more cells than this follow is what is to be learned.
TASK = {"remarks": 1 / 3, "a question mark": 1 / 3, "several answers": 0.6, "optional sounds": 0.6}
_DIGIT, _CAPITAL = regex.compile(r"\d"), regex.compile(r"\p{Lu}")
_PHRASE = regex.compile(r"\p{L}{3} +\p{L}|\p{L} +\p{Ll}{4}|\p{L}{2} +\p{L}{3}")
_GLOTTAL = regex.compile(r"\p{L} ?\? ?\p{L}")  # a question mark that is a sound
_NESTED = regex.compile(r"[([][^])]*[([]")


@dataclass(frozen=True)
class Column:
    """How one column of words is written."""

    conventions: Sequence[str]
    sounds: Sounds  # if they are spaced
    oddities: Sequence["regex.Pattern[str]"]  # what its words seldom have


@dataclass(frozen=True)
class Notation:
    """Reads the columns of words in a table, and counts the cells that it has changed."""

    columns: Mapping[str, Column]
    strays: bool = False  # whether a cell that is no word is set aside
    _changes: dict[str, list[tuple[str, list[str]]]] = field(default_factory=dict)

    @classmethod
    def of(cls, rows: Rows[str], words: Collection[str] | None, strays: bool) -> "Notation":
        """From some of a table's rows. Unless `words` names the columns, they show themselves."""
        words = set[str]().union(*families(rows)) if words is None else words
        rows = [{name: row[name] for name in row if name in words} for row in rows]
        rows = [row for row in rows if not are_codes(row.values())]
        cells = columns_of(rows)
        sounds = {name: _sounds(texts) for name, texts in cells.items()}
        every = Sounds().union(*sounds.values())
        columns = {}
        for name, texts in cells.items():
            # Another column's digraph may be two sounds in this one.
            own = sounds[name] and sounds[name] | {s for s in every if len(LETTER.findall(s)) < 2}
            rare = [p for p in (_DIGIT, _CAPITAL, _PHRASE) if _share(p, texts) < UNUSUAL]
            columns[name] = Column(list(_followed(name, rows, own, len(cells))), own, rare)
        return cls(columns, strays and len(columns) >= FAMILY)

    def read(self, row: Row) -> dict[str, Sequence[str]]:
        """The answers of each cell. A cell that holds no word is left out, and so is no gap."""
        cells = {name: texts_of(cell) for name, cell in row.items()}
        words = {n: texts for n in self.columns if (texts := [*filter(None, cells.get(n, ()))])}
        for name in self._strays(words) if self.strays else ():
            self._changes.setdefault(STRAY, []).append((words.pop(name)[0], []))
            del cells[name]
        for name, texts in words.items():
            column = self.columns[name]
            if any(MARKS.search(text) or (column.sounds and " " not in text) for text in texts):
                for convention in column.conventions:
                    if (answers := answers_by(convention, texts, column.sounds)) != texts:
                        self._changes.setdefault(convention, []).append((texts[0], answers))
                    cells[name] = texts = answers
        return cells

    def report(self, where: str) -> None:
        """Say what was read in another way than it was written."""
        for convention, changes in self._changes.items():
            text, answers = changes[0]
            read = (
                f"is read as {' or '.join(map(repr, answers[:3]))}" if answers else "is left alone"
            )
            cells = f"{len(changes):,} cells have" if changes[1:] else "one cell has"
            log.info(
                f"{where}: {cells} {convention}, so {text!r:.60} {read}. "
                "If such cells are plain text, say `notation: false`."
            )

    def _strays(self, words: Mapping[str, list[str]]) -> list[str]:
        """The cells that are unlike their columns and unlike their rows, such as `12 words`."""
        if len(words) > 1 and are_codes([texts[0] for texts in words.values()]):
            return list(words)
        bare = {name: _bare(texts[0], self.columns[name].sounds) for name, texts in words.items()}
        odd = [
            name
            for name, text in bare.items()
            if not LETTER.search(text) or any(p.search(text) for p in self.columns[name].oddities)
        ]
        vouching = [name for name, text in bare.items() if not (name in odd and text[0].isdigit())]
        return [
            a for a in odd if all(a == b or likeness(bare[a], bare[b]) < ALIKE for b in vouching)
        ]


def frequent_marks(rows: Rows[str]) -> Counter[str]:
    """The texts that stand for a gap among words: they recur, and are unlike their rows."""
    words = set[str]().union(*families(rows))
    rows = [{name: row[name] for name in row if name in words} for row in rows]
    rows = [row for row in rows if len(set(row.values())) > 1 and not are_codes(row.values())]
    columns, marks = columns_of(rows), Counter[str]()
    counts = Counter(text for texts in columns.values() for text in texts)
    for texts in columns.values():
        for text, count in Counter(texts).most_common(3):
            frequent = counts[text] >= 0.02 * counts.total() or count >= UNUSUAL * len(texts)
            if frequent and counts[text] >= (5 if LETTER.search(text) else 3):
                marks[text] = counts[text]
    for texts in columns.values():  # lemmas and labels recur by their nature
        if 2 * len(set(others := [text for text in texts if text not in marks])) < len(others):
            marks -= Counter({text: counts[text] for text in texts})

    def stands_apart(mark: str) -> bool:
        if len(columns) < FAMILY and mark.isupper() and len(mark) > 2:
            return False  # a label, such as FOREIGN, that is to be learned
        beside = [frozenset(row.values()) - {mark} for row in rows if mark in row.values()]
        alike = fmean(_fit([mark], list(others)) for others in beside)
        return len(set(beside)) > 0.8 * len(beside) and alike < 0.25

    return Counter({mark: count for mark, count in marks.items() if stands_apart(mark)})


def _followed(name: str, rows: Rows[str], sounds: Sounds, columns: int) -> Iterator[str]:
    """The conventions that do not take a column's cells further from the others of their rows.

    So the comma of `Smith, John` stays beside `Смит, Джон`, and the slash of `walk/ed`. Among
    spaced phones a slash has only one meaning.
    """
    rows = [row for row in rows if name in row]
    cells = [[row[name]] for row in rows]
    if columns < FAMILY and _share(_NESTED, [row[name] for row in rows]) > 0.02:
        return
    glottal = any(_GLOTTAL.search(row[name]) for row in rows)
    for convention in (c for c in CONVENTIONS if not (glottal and CONVENTIONS[c] is without_doubt)):
        read = [answers_by(convention, texts, sounds) for texts in cells]
        gains = [
            _fit(after, others) - _fit(before, others)
            for row, before, after in zip(rows, cells, read, strict=True)
            if after != before
            for others in [[text for other, text in row.items() if other != name]]
        ]
        task = columns < FAMILY and len(gains) > max(5, TASK.get(convention, 1) * len(rows))
        plain = CONVENTIONS[convention] in (as_meant, with_spaces)
        if (plain or sum(gains) > 0 or (columns >= FAMILY and not any(gains))) and not task:
            cells = read
            yield convention


def _fit(answers: Sequence[str], others: Sequence[str]) -> float:
    """How like a row's other cells the best of a cell's answers is."""
    return max(fmean([likeness(answer, other) for other in others] or [0]) for answer in answers)


def _sounds(texts: Sequence[str]) -> Sounds:
    """The sounds of a column of spaced phones, of which some words may lack their spaces."""
    plain = [text for text in texts if not MARKS.search(text)] or texts
    spaced = [text for text in plain if " " in text and is_spaced([text])]
    enough = 4 * len(spaced) >= len(plain) and is_spaced([text for text in plain if " " in text])
    return Sounds(" ".join(spaced).split() if enough else ())


def _bare(text: str, sounds: Sounds) -> str:
    marked = MARKS.search(text) and answers_by("remarks", [text], sounds)
    return answers_by("several answers", marked, sounds)[0] if marked else text


def _share(pattern: "regex.Pattern[str]", texts: Sequence[str]) -> float:
    return fmean(bool(pattern.search(_bare(text, Sounds()))) for text in texts)
