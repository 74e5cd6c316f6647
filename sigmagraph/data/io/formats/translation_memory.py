"""TMX and XLIFF, in which translators' tools exchange their work. Language tags are the keys."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import IO
from xml.etree.ElementTree import Element, ParseError, iterparse

from sigmagraph.data.io.formats import xliff
from sigmagraph.data.io.formats.inline_codes import collapsed, plain_text, with_sub_flows
from sigmagraph.data.io.grid import ReaderOptions, header_key
from sigmagraph.data.io.lines import opened
from sigmagraph.data.io.objects import Objects
from sigmagraph.errors import UserError

Unit = list[tuple[str, str]]
"""The texts of a translation unit, each after its language's tag."""

Events = Iterator[tuple[str, Element]]
"""The start and the end of each element, whose name and attributes have lost their namespaces."""


def read_tmx(path: Path, options: ReaderOptions) -> Objects:
    """A row for each translation unit."""
    return _table(path, _tmx_units)


def read_xliff(path: Path, options: ReaderOptions) -> Objects:
    """A row for each segment."""
    return _table(path, xliff.units)


def _table(path: Path, parse: Callable[[Events], Iterator[Unit]]) -> Objects:
    """`en-US` may be called `en_US`, and also `en` if the file has no other English."""
    units = partial(_read, path, parse)
    tags = list(dict.fromkeys(tag for unit in units() for tag, _ in unit))
    primary = {tag: tag.split("-")[0] for tag in tags}
    varieties = Counter(primary.values())
    aliases = {primary[tag]: tag for tag in tags if varieties[primary[tag]] == 1}
    aliases |= {header_key(tag.replace("-", "_")): tag for tag in tags}
    return Objects(str(path), "unit", lambda: map(_row, units()), tags, aliases)


def _row(unit: Unit) -> dict[str, list[str]]:
    row: dict[str, list[str]] = {}
    for tag, text in unit:
        row.setdefault(tag, []).append(text)
    return row


def _tmx_units(events: Events) -> Iterator[Unit]:
    for event, element in events:
        if event == "end" and element.tag == "tu":
            variants = element.findall("tuv")
            tags = [xliff.language_tag(variant.get("lang") or "und") for variant in variants]
            segments = [next(variant.iterfind("seg"), Element("seg")) for variant in variants]
            for sides in with_sub_flows(segments):
                texts = (collapsed(plain_text(side, {})) for side in sides)
                yield list(zip(tags, texts, strict=True))
            element.clear()


def _read(path: Path, parse: Callable[[Events], Iterator[Unit]]) -> Iterator[Unit]:
    with opened(path) as file:
        try:
            yield from parse(_events(file))
        except (ParseError, ValueError) as error:
            raise UserError(f"{path} is not readable XML: {error}") from None


def _events(file: IO[bytes]) -> Events:
    for event, element in iterparse(file, ("start", "end")):
        if event == "start":
            element.tag = element.tag.rpartition("}")[2]
            element.attrib = {name.rpartition("}")[2]: value for name, value in element.items()}
        yield event, element
