"""TMX and XLIFF, in which translators' tools exchange their work. Language tags are the keys."""

from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError, iterparse

from sigmagraph.data.io.grid import ReaderOptions, header_key
from sigmagraph.data.io.lines import opened
from sigmagraph.data.io.objects import Objects
from sigmagraph.errors import UserError

Unit = list[tuple[str, str]]
"""The texts of a translation unit, each after its language's tag."""

_LANG = "{http://www.w3.org/XML/1998/namespace}lang"
_CODES = ("bpt", "ept", "it", "ph", "ut")  # these hold a document's own markup, and not its text
_UNTRANSLATED = ("new", "needs-translation")  # such a target is often a copy of its source


def read_tmx(path: Path, options: ReaderOptions) -> Objects:
    """A row for each translation unit."""
    return _table(path, _tmx_units)


def read_xliff(path: Path, options: ReaderOptions) -> Objects:
    """A row for each unit of version 1, or each segment of version 2."""
    return _table(path, _xliff_units)


def _table(path: Path, units: Callable[[Path], Iterator[Unit]]) -> Objects:
    """`en-US` may be called `en_US`, and also `en` if the file has no other English."""
    tags = list(dict.fromkeys(tag for unit in units(path) for tag, _ in unit))
    primary = {tag: tag.split("-")[0] for tag in tags}
    varieties = Counter(primary.values())
    aliases = {primary[tag]: tag for tag in tags if varieties[primary[tag]] == 1}
    aliases |= {header_key(tag.replace("-", "_")): tag for tag in tags}
    return Objects(str(path), "unit", lambda: map(_row, units(path)), tags, aliases)


def _row(unit: Unit) -> dict[str, list[str]]:
    row: dict[str, list[str]] = {}
    for tag, text in unit:
        row.setdefault(tag, []).append(text)
    return row


def _tmx_units(path: Path) -> Iterator[Unit]:
    for event, element in _events(path):
        if event == "end" and element.tag == "tu":
            yield [
                (_tag(variant.get(_LANG) or variant.get("lang") or "und"), _text(variant, "seg"))
                for variant in element.findall("tuv")
            ]
            element.clear()


def _xliff_units(path: Path) -> Iterator[Unit]:
    source, target = "source", "target"
    for event, element in _events(path):
        if event == "start" and element.tag in ("xliff", "file"):
            source = _tag(element.get("source-language") or element.get("srcLang") or source)
            target = _tag(element.get("target-language") or element.get("trgLang") or target)
        elif event == "end" and element.tag in ("trans-unit", "segment"):
            waits = any(each.get("state") in _UNTRANSLATED for each in element.findall("target"))
            yield [
                (source, _text(element, "source")),
                (
                    "target" if target == source else target,
                    "" if waits else _text(element, "target"),
                ),
            ]
            element.clear()


def _events(path: Path) -> Iterator[tuple[str, Element]]:
    """The start and the end of each element, whose name has lost its namespace."""
    with opened(path) as file:
        try:
            for event, element in iterparse(file, ("start", "end")):
                element.tag = element.tag.rpartition("}")[2]
                yield event, element
        except (ParseError, ValueError) as error:
            raise UserError(f"{path} is not readable XML: {error}") from None


def _tag(language: str) -> str:
    return language.strip().lower().replace("_", "-")


def _text(parent: Element, name: str) -> str:
    if (element := parent.find(name)) is None:
        return ""
    for code in [each for each in element.iter() if each.tag in _CODES]:
        code.text, code[:] = None, []
    return "".join(element.itertext())
