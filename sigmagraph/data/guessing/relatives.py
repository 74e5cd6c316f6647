"""Which columns of a table hold related words, judging by their cells alone."""

import math
from collections.abc import Collection, Hashable, Mapping, Sequence
from itertools import pairwise
from statistics import fmean
from typing import TypeVar

import networkx as nx
import regex

from sigmagraph.data.text.notation import Sounds, answers_by
from sigmagraph.data.text.spelling import LETTER, RELATED, is_spaced, kinship, romanised
from sigmagraph.graph.budget import spaced

K = TypeVar("K", bound=Hashable)
Rows = Sequence[Mapping[K, str]]
"""The cells that have text, by their columns."""

FAMILY = 3  # columns of related words, from which on a table is a word list
FEWEST, ROWS = 5, 400  # rows that are looked at
NEIGHBOURS = 3  # that each cell is compared with
LONGEST = 60  # characters of a word with its spaces and remarks, on average
NOISE = 0.2  # how far chance may move the `kinship` of one pair of words
_CODE = regex.compile(r"[\d\W]+[a-zA-Z]?|[A-Z]\d*")


def families(rows: Rows[K]) -> list[set[K]]:
    """The groups of two or more columns of words that resemble each other row by row."""
    rows = spaced([row for row in rows if len(row) > 1 and not are_codes(row.values())], ROWS)
    cells = columns_of(rows)
    words = {name for name in cells if are_words(cells[name])}
    pairs: dict[tuple[K, K], list[tuple[str, str]]] = {}
    for row in rows:
        names = [name for name in row if name in words]
        for step in range(1, min(NEIGHBOURS, len(names) // 2) + 1):
            for a, b in zip(names, names[step:] + names[:step], strict=True):
                pairs.setdefault((a, b), []).append((row[a], row[b]))
    enough = (columns for columns in pairs if len(pairs[columns]) >= FEWEST)
    links = (columns for columns in enough if surely_akin(pairs[columns]) > RELATED)
    return list(nx.connected_components(nx.Graph(links)))


def kinship_with(name: K, others: Collection[K], rows: Rows[K]) -> float:
    """The mean `surely_akin` of a column with some others."""
    rows = spaced([row for row in rows if name in row and not are_codes(row.values())], ROWS)
    pairs = [(row[name], row[n]) for row in rows for n in row if n != name and n in others]
    return surely_akin(spaced(pairs, 5 * ROWS), len(rows)) if pairs else 0


def is_turned(rows: Sequence[Sequence[str]]) -> bool:
    """Whether a wide table's words resemble those below them, far more than those beside them."""

    def alike(lines: Sequence[Sequence[str]]) -> float:
        words = ([text for text in line if LETTER.search(text)] for line in lines)
        pairs = [pair for line in words for pair in pairwise(line)]
        return surely_akin(spaced(pairs, 5 * ROWS)) if pairs else 0

    if len(rows) < 2 or len(rows[0]) <= max(10, len(rows)):
        return False
    return alike(list(zip(*rows, strict=True))[1:]) > max(1.5 * RELATED, 2 * alike(rows))


def surely_akin(pairs: Sequence[tuple[str, str]], rows: int = 0) -> float:
    """The `kinship` of words in any scripts, less what so few rows could show by chance."""
    alike = kinship([(romanised(a), romanised(b)) for a, b in pairs])
    return alike - NOISE / math.sqrt(rows or len(pairs))


def are_codes(cells: Collection[str]) -> bool:
    """Whether a row holds only numbers, or codes of cognate classes such as `2` and `L`."""
    return all(map(_CODE.fullmatch, cells))


def columns_of(rows: Rows[K]) -> dict[K, list[str]]:
    """Each column's texts."""
    columns: dict[K, list[str]] = {}
    for row in rows:
        for name, text in row.items():
            columns.setdefault(name, []).append(text)
    return columns


def are_words(cells: Sequence[str]) -> bool:
    """Whether most cells are single words or spaced phones, but for remarks and variants."""
    if fmean(map(len, cells)) > LONGEST:
        return False
    bare = [
        answers_by("several answers", answers_by("remarks", [cell], Sounds()), Sounds())[0]
        for cell in cells
    ]
    lettered = [text for text in bare if LETTER.search(text)]
    single = sum(" " not in text for text in lettered)
    phones = [text for text in lettered if " " in text]
    return 2 * (single + len(phones) * is_spaced(phones)) >= len(cells)
