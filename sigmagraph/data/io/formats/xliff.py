"""The segments of XLIFF 1.2 and 2.x, and which of their targets are translations."""

from collections.abc import Iterable, Iterator, Mapping
from copy import copy
from typing import NamedTuple
from xml.etree.ElementTree import Element

from sigmagraph.data.io.formats.inline_codes import Originals, collapsed, plain_text, with_sub_flows

_INHERITED = {"source-language", "target-language", "srcLang", "trgLang", "translate", "space"}
# Such a target is a copy of its source, or at best a draft. The capitalised states are Trados's.
_UNTRANSLATED = {"new", "needs-translation", "needs-l10n", "initial"}
_UNTRANSLATED |= {"Draft", "RejectedTranslation", "RejectedSignOff"}
_CONFIRMED = {"translated", "signed-off", "final"}
_DOUBTFUL = ("fuzzy-match", "leveraged-mt", "mt-suggestion", "tm-suggestion", "rejected-")
_UNSTATED = "unstated"  # untranslated by default, but many tools that translate write no state


class Segment(NamedTuple):
    """A source and its target, which is an empty element if there is none."""

    source: Element
    target: Element
    state: str


def units(events: Iterable[tuple[str, Element]]) -> Iterator[list[tuple[str, str]]]:
    """The source and the target of each segment, each after its language's tag."""
    scopes: list[dict[str, str]] = [{}]
    tag_definitions: dict[str | None, str] = {}  # where Trados keeps the markup of a file's codes
    for event, element in events:
        if event == "start":
            stated = {key: value for key, value in element.items() if key in _INHERITED}
            scopes.append(scopes[-1] | stated)
            continue
        scope = scopes.pop()
        if element.tag == "file":
            tag_definitions = {}
        elif element.tag == "tag-defs":
            tag_definitions = _by_id(element)
        elif element.tag in ("trans-unit", "unit"):
            originals = _by_id(element.iterfind("originalData/data")) or tag_definitions
            segments = _segments_2 if element.tag == "unit" else _segments_1
            for segment in segments(element) if _is_translatable(element, scope) else ():
                yield from _pairs(segment, scope, originals)
            element.clear()


def _by_id(elements: Iterable[Element]) -> dict[str | None, str]:
    return {element.get("id"): "".join(element.itertext()) for element in elements}


def _is_translatable(unit: Element, scope: Mapping[str, str]) -> bool:
    if unit.get("restype") == "x-gettext-domain-header":
        return False
    return scope.get("translate") != "no" or unit.find(".//*[@translate='yes']") is not None


def _segments_2(unit: Element) -> Iterator[Segment]:
    """A target's `order` moves it in the document, but it still translates the source beside it."""
    for segment in unit.iterfind("segment"):
        source, target = _child(segment, "source"), _child(segment, "target")
        yield Segment(source, target, segment.get("state", _UNSTATED))


def _segments_1(unit: Element) -> Iterator[Segment]:
    """The segments that both sides mark, or else the whole unit."""
    source, target = _child(unit, "source"), _child(unit, "target")
    state = target.get("state", "")
    doubtful = target.get("state-qualifier", "").startswith(_DOUBTFUL) and state not in _CONFIRMED
    if doubtful or target.get("equiv-trans") == "no":
        state = "needs-translation"
    sources, targets = _marked(_child(unit, "seg-source"), source), _marked(target, target)
    # Text between the target's segments translates something, and only the whole unit has it.
    stray = "".join([target.text or "", *(child.tail or "" for child in target)]).strip()
    if stray or not (targets and targets.keys() <= sources.keys()):
        yield Segment(source, target, state)
        return
    states = {seg.get("id"): seg.get("conf", _UNSTATED) for seg in unit.iterfind("seg-defs/seg")}
    gap = Element("target", target.attrib)
    for mid, marked in sources.items():
        yield Segment(marked, targets.get(mid, gap), states.get(mid, state))


def _marked(segmented: Element, side: Element) -> dict[str, Element]:
    """The marked segments by `mid`, each as a side of its own. One may come in several pieces."""
    segments: dict[str, Element] = {}
    for number, mark in enumerate(map(copy, segmented.iterfind(".//mrk[@mtype='seg']"))):
        mark.tail = None  # what lies between segments
        mid = mark.get("mid", str(number)).replace("_x0020_", " ")  # as Trados escapes a space
        segments.setdefault(mid, Element(side.tag, side.attrib)).append(mark)
    return segments


def _child(parent: Element, name: str) -> Element:
    """Never a deeper one: matches and alternatives have sources and targets too."""
    return next(parent.iterfind(name), Element(name))


def _pairs(
    segment: Segment, scope: Mapping[str, str], originals: Originals
) -> Iterator[list[tuple[str, str]]]:
    source_tag = _language(segment.source, scope.get("source-language") or scope.get("srcLang"))
    target_tag = _language(segment.target, scope.get("target-language") or scope.get("trgLang"))
    preserved = segment.source.get("space", scope.get("space")) == "preserve"
    for sides in with_sub_flows([segment.source, segment.target]):
        texts = (plain_text(side, originals) for side in sides)
        source, target = texts if preserved else map(collapsed, texts)
        unconfirmed = segment.state.startswith((_UNSTATED, "needs-"))
        is_copy = unconfirmed and source.strip() == target.strip()
        if is_copy or segment.state in _UNTRANSLATED:
            target = ""
        yield [(source_tag, source), ("target" if target_tag == source_tag else target_tag, target)]


def _language(side: Element, declared: str | None) -> str:
    """A side's own language, unless the file's only says it more exactly."""
    tag, declared = language_tag(side.get("lang", "")), language_tag(declared or "")
    return (declared if declared.startswith(f"{tag}-") else tag or declared) or side.tag


def language_tag(language: str) -> str:
    """The form in which tags are compared."""
    return language.strip().lower().replace("_", "-")
