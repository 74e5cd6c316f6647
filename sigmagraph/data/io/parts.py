"""Corpora in several files: patterns of names, line-aligned files, and parts that follow on."""

from collections.abc import Iterable, Iterator
from itertools import zip_longest
from os.path import lexists
from pathlib import Path

from sigmagraph.data.io.lines import read_lines
from sigmagraph.data.io.rows import Row
from sigmagraph.errors import UserError


def matching(paths: Iterable[Path]) -> list[Path]:
    """The paths, where a name with `*` stands for the files that match it, in sorted order."""
    files = []
    for path in paths:
        is_pattern = "*" in path.name and "**" not in path.name and not lexists(path)
        files += (is_pattern and sorted(path.parent.glob(path.name))) or [path]
    return files


def are_parts(files: dict[str, list[Path]]) -> bool:
    """Whether every language has as many files. Were they other answers, they would align too."""
    return len(set(map(len, files.values()))) == 1


def read_parts(files: dict[str, list[Path]], encoding: str | None = None) -> Iterator[Row]:
    """The rows of each language's first file, then those of each one's second, and so on."""
    if not are_parts(files):
        counts = ", ".join(f"{language} has {len(paths)}" for language, paths in files.items())
        raise UserError(f"each language needs a file for every part, but {counts}")
    for paths in zip(*files.values(), strict=True):
        yield from read_aligned({n: [path] for n, path in zip(files, paths, strict=True)}, encoding)


def read_aligned(files: dict[str, list[Path]], encoding: str | None = None) -> Iterator[Row]:
    """Rows from line-aligned files, of which a language may have several."""
    owners = [(language, path) for language, paths in files.items() for path in paths]
    lengths = [0] * len(owners)
    last_text = 0
    for number, lines in enumerate(zip_longest(*(read_lines(p, encoding) for _, p in owners)), 1):
        row: dict[str, list[str]] = {language: [] for language in files}
        for file, line in enumerate(lines):
            if line is not None:
                lengths[file] = number
                last_text = number if line.strip() else last_text
                row[owners[file][0]].append(line)
        yield row
    if min(lengths) < last_text:  # blank lines after the end of another file do no harm
        sizes = ", ".join(f"{p} has {n:,}" for (_, p), n in zip(owners, lengths, strict=True))
        raise UserError(f"aligned files must have equal numbers of lines, but {sizes}")
