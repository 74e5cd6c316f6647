"""A workbook's zip package, read and edited in memory. What is not edited keeps its bytes."""

import io
import posixpath
import zipfile
from collections.abc import Collection, Iterator
from itertools import count
from typing import IO, Any, NamedTuple
from urllib.parse import unquote

from lxml import etree

Element = Any  # lxml's

SCHEMAS = "http://schemas.openxmlformats.org"
MAIN = f"{SCHEMAS}/spreadsheetml/2006/main"
RELATIONSHIPS = f"{SCHEMAS}/officeDocument/2006/relationships"
XML_SPACE = "{http://www.w3.org/XML/1998/namespace}space"

_TYPES = "[Content_Types].xml"
_PARSING = {"resolve_entities": False, "remove_comments": True, "remove_pis": True}


class Kind(NamedTuple):
    """A kind of part: how other parts refer to it, its content type, and its numbered name."""

    relationship: str
    content_type: str
    name: str


def _kind(relationship: str, content_type: str, name: str) -> Kind:
    office = "application/vnd.openxmlformats-officedocument"
    return Kind(f"{RELATIONSHIPS}/{relationship}", f"{office}.{content_type}", name)


WORKBOOK = _kind("officeDocument", "spreadsheetml.sheet.main+xml", "xl/workbook{}.xml")
WORKSHEET = _kind("worksheet", "spreadsheetml.worksheet+xml", "xl/worksheets/sheet{}.xml")
STYLES = _kind("styles", "spreadsheetml.styles+xml", "xl/styles{}.xml")
COMMENTS = _kind("comments", "spreadsheetml.comments+xml", "xl/comments{}.xml")
VML = _kind("vmlDrawing", "vmlDrawing", "xl/drawings/vmlDrawing{}.vml")


class Package:
    """The parts of a workbook, by name. The package itself is the part with no name."""

    def __init__(self, content: bytes | None = None) -> None:
        self._zip = zipfile.ZipFile(io.BytesIO(content or b""), "w" if content is None else "r")
        self._names = {_key(name): name for name in self._zip.namelist()}
        self._edited: dict[str, Element | bytes] = {}
        if content is None:
            self[_TYPES] = parse(
                f'<Types xmlns="{SCHEMAS}/package/2006/content-types"><Default Extension="rels" '
                'ContentType="application/vnd.openxmlformats-package.relationships+xml"/></Types>'
            )

    def __contains__(self, part: str) -> bool:
        return _key(part) in self._names

    def __setitem__(self, part: str, content: Element | bytes) -> None:
        self._edited[self._names.setdefault(_key(part), part)] = content

    def open(self, part: str) -> IO[bytes]:
        """A part's bytes, as a file."""
        name = self._names[_key(part)]
        if (content := self._edited.get(name)) is None:
            return self._zip.open(name)
        if not isinstance(content, bytes):
            content = etree.tostring(content, encoding="UTF-8", standalone=True)
        return io.BytesIO(content)

    def read(self, part: str) -> Element:
        """A part's XML, to be read only."""
        return parse(self.open(part).read())

    def stream(self, part: str, *tags: str) -> Iterator[Element]:
        """The elements of a large part that have these tags, each forgotten after its turn."""
        for _, element in etree.iterparse(self.open(part), tag=tags, **_PARSING):
            yield element
            element.clear()

    def edit(self, part: str) -> Element:
        """A part's XML, whose changes are saved."""
        name = self._names[_key(part)]
        if name not in self._edited:
            self._edited[name] = self.read(part)
        return self._edited[name]

    def related(self, source: str, kind: str = "") -> dict[str, str]:
        """The parts that one refers to, by the relationship's id, if its type ends in `kind`."""
        links = self.read(_links(source)) if _links(source) in self else ()
        targets = {
            link.get("Id"): posixpath.join("/", posixpath.dirname(source), link.get("Target"))
            for link in links
            if link.get("Type").endswith(kind) and link.get("TargetMode") != "External"
        }
        parts = {id_: posixpath.normpath(target)[1:] for id_, target in targets.items()}
        return {id_: part for id_, part in parts.items() if part in self}

    def find(self, source: str, kind: str) -> str | None:
        """The first part of a kind that one refers to."""
        return next(iter(self.related(source, f"/{kind}").values()), None)

    @property
    def workbook(self) -> str:
        """The part that lists the sheets."""
        if not (part := self.find("", "officeDocument")):
            raise ValueError("it has no list of sheets")
        return part

    def add(self, source: str, kind: Kind, content: Element | bytes) -> tuple[str, str]:
        """Add a part that `source` refers to. Gives the relationship's id and the part's name."""
        first = "" if kind in (WORKBOOK, STYLES) else 1  # some readers go by these two names
        part = next(name for n in count() if (name := kind.name.format(n or first)) not in self)
        self[part] = content
        self.set_type(part, kind)
        if _links(source) not in self:
            empty = f'<Relationships xmlns="{SCHEMAS}/package/2006/relationships"/>'
            self[_links(source)] = parse(empty)
        links = self.edit(_links(source))
        taken = {link.get("Id") for link in links}
        id_ = next(id_ for n in count(1) if (id_ := f"rId{n}") not in taken)
        target = posixpath.relpath(f"/{part}", f"/{posixpath.dirname(source)}")
        child(links, "Relationship", Id=id_, Type=kind.relationship, Target=target)
        return id_, part

    def set_type(self, part: str, kind: Kind) -> None:
        """State a part's content type, unless it has that one."""
        stated = _stated(self.read(_TYPES), part)
        if [entry.get("ContentType") for entry in stated] != [kind.content_type]:
            self._forget_type(part)
            child(self.edit(_TYPES), "Override", PartName=f"/{part}", ContentType=kind.content_type)

    def remove(self, source: str, kind: str) -> bool:
        """Remove the parts of a kind that one refers to, with their own. Were there any?"""
        parts = self.related(source, kind)
        for id_, part in parts.items():
            links = self.edit(_links(source))
            links[:] = [link for link in links if link.get("Id") != id_]
            self._names.pop(_key(part), None)
            self._forget_type(part)
            self.remove(part, "")
            self._names.pop(_key(_links(part)), None)
        return bool(parts)

    def saved(self) -> bytes:
        """The zip file, which is the same whenever the parts are."""
        content = io.BytesIO()
        with zipfile.ZipFile(content, "w") as archive:
            for name in self._names.values():
                data = self.open(name).read()
                archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
        return content.getvalue()

    def _forget_type(self, part: str) -> None:
        types = self.edit(_TYPES)
        for entry in _stated(types, part):
            types.remove(entry)


def parse(xml: str | bytes) -> Element:
    """The root of an XML document."""
    return etree.fromstring(xml, etree.XMLParser(**_PARSING))


def tag(element: Element) -> str:
    """An element's tag, without the namespace, which differs in strict workbooks."""
    return element.tag.rpartition("}")[2]


def child(parent: Element, tag_: str, before: Collection[str] = (), **attributes: str) -> Element:
    """Add an element in its parent's namespace: last, or ahead of any with a tag in `before`."""
    element = etree.SubElement(parent, parent.tag.removesuffix(tag(parent)) + tag_, attributes)
    if before and (later := next((e for e in parent if tag(e) in before), None)) is not None:
        later.addprevious(element)
    return element


def _key(part: str) -> str:
    """The form in which the names of parts are compared."""
    return unquote(part).replace("\\", "/").lstrip("/").lower()


def _links(part: str) -> str:
    folder, name = posixpath.split(part)
    return posixpath.join(folder, "_rels", f"{name}.rels")


def _stated(types: Element, part: str) -> list[Element]:
    return [entry for entry in types if _key(entry.get("PartName", "")) == _key(part)]
