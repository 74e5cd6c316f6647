"""The plain text of a segment of TMX or XLIFF, whose inline codes stand for a document's markup."""

import re
from collections.abc import Iterator, Mapping, Sequence
from xml.etree.ElementTree import Element

Originals = Mapping[str | None, str]
"""By id, the markup of codes that do not hold it themselves."""

_CODES = {"bpt", "ept", "it", "ph", "ut", "x", "bx", "ex", "sc", "ec"}  # they hold no text
_BREAK_TYPE = re.compile(r"(.*[-:])?(lb|pb|cb|br|tab|(line|page)_?break)", re.IGNORECASE)
_BREAK_MARKUP = re.compile(
    r"</?(\w+:)?(br|cr|tab|line-break|p|div|li|td|th|tr|h[1-6]|hr)(?![\w:-])"  # HTML and Office
    r"|\\(line|par|page|tab)\b"  # RTF
    r"|^(\s|\\[nrt]|&nbsp;)+$",
    re.IGNORECASE,
)
_TAG = re.compile(r"</?\w[^<>]*>")


def plain_text(element: Element, originals: Originals) -> str:
    """The text as it reads once tracked changes are accepted, without its sub-flows."""
    pieces = [element.text or ""]
    for child in element:
        if child.tag == "cp":
            pieces.append(chr(int(child.get("hex", ""), 16)))
        elif child.tag in _CODES:
            pieces.append(_equivalent(child, originals))
        elif child.tag != "sub" and not _is_deleted(child):
            start, end = (_equivalent(child, originals, side) for side in ("Start", "End"))
            pieces += start, plain_text(child, originals), end
        pieces.append(child.tail or "")
    return "".join(pieces)


def collapsed(text: str) -> str:
    """A text without the indentation of its XML, or the two spaces around a code."""
    return re.sub(r"[ \t\r\n]+", " ", text)


def with_sub_flows(sides: Sequence[Element]) -> Iterator[Sequence[Element]]:
    """A segment's sides, and then those of each footnote or caption that all of them have."""
    yield sides
    flows = [sorted(_sub_flows(side), key=lambda flow: flow[0]) for side in sides]
    if len(set(map(len, flows))) == 1:
        for aligned in zip(*flows, strict=True):
            yield from with_sub_flows([sub for _, sub in aligned])


def _sub_flows(element: Element) -> Iterator[tuple[str, Element]]:
    """Each after the id of its code, since a translation may put the codes in another order."""
    for child in element:
        if child.tag == "sub":
            yield element.get("id") or element.get("x") or element.get("i", ""), child
        elif not _is_deleted(child):
            yield from _sub_flows(child)


def _is_deleted(mark: Element) -> bool:
    """Trados and memoQ each mark a tracked deletion in their own way."""
    return mark.get("mtype", "").endswith("-deleted") or mark.get("tctype") == "del"


def _equivalent(code: Element, originals: Originals, side: str = "") -> str:
    """What a code, or one side of a pair of them, is in plain text. A break is a space."""
    reference = code.get("id" if code.tag == "x" else f"dataRef{side}")
    equivalent = code.get(f"equiv{side}", "" if side else code.get("equiv-text", ""))
    # Some tools put the markup itself where its equivalent belongs, or beside a mere name for it.
    shown = [equivalent, code.get(f"disp{side}", "")]
    markup = [*shown, originals.get(reference, ""), "" if side else code.text or ""]
    if equivalent.strip() and not any(map(_TAG.search, shown)):
        return equivalent
    types = (code.get(name, "") for name in ("ctype", "type", "subType"))
    is_break = any(map(_BREAK_TYPE.fullmatch, types)) or any(map(_BREAK_MARKUP.search, markup))
    return " " if is_break else ""
