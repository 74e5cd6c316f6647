"""The note that marks a cell as a guess. It repeats the text, and so shows if that was edited."""

import re
import uuid
from collections.abc import Mapping
from typing import Any

from lxml import etree
from openpyxl.utils.cell import coordinate_to_tuple, get_column_letter
from rich.cells import cell_len

from sigmagraph.data.io.formats.xlsx.package import (
    COMMENTS,
    MAIN,
    RELATIONSHIPS,
    VML,
    XML_SPACE,
    Element,
    Package,
    child,
    parse,
)
from sigmagraph.data.io.formats.xlsx.text import NotText, escaped, runs_of
from sigmagraph.data.io.grid import Address, Entry, Guessed
from sigmagraph.data.text.normalisation import clean

AUTHOR = "sigmagraph"

_OPENING, _CLOSING = "A guess:", "If it is right, delete this note."
_GUESS = re.compile(f"{_OPENING}(.*)")
_RELEASE_2 = re.compile(r"A guess, \d+% likely\.(\s*Or:(\s*\n.*\(\d+%\))+)?")
# It has an end, so that what a user types after it is not taken for ours.
OURS = re.compile(rf"\s*({_OPENING}.*\n((?!.*{_OPENING}).*\n)*?{_CLOSING}|{_RELEASE_2.pattern})")
_LINE = re.compile(rf"\s*({_OPENING}.*|(A guess, )?\d+% likely\.|Or:|.*\(\d+%\)|{_CLOSING})?\s*")

_AFTER_DRAWING = "legacyDrawingHF drawingHF picture oleObjects controls webPublishItems tableParts"
_OFFICE = "urn:schemas-microsoft-com"
_NAMES = (
    f'xmlns:v="{_OFFICE}:vml" xmlns:o="{_OFFICE}:office:office" xmlns:x="{_OFFICE}:office:excel"'
)
_BOX_TYPE = f"""<v:shapetype {_NAMES} id="_x0000_t202" coordsize="21600,21600" o:spt="202" \
path="m,l,21600r21600,l21600,xe"><v:stroke joinstyle="miter"/>\
<v:path gradientshapeok="t" o:connecttype="rect"/></v:shapetype>"""
_BOX = """<v:shape {names} id="_x0000_s{id}" type="#_x0000_t202" style="position:absolute;\
margin-left:59.25pt;margin-top:1.5pt;width:{width}px;height:{height}px;visibility:hidden" \
fillcolor="#ffffe1" o:insetmode="auto"><v:fill color2="#ffffe1"/><v:shadow obscured="t"/>\
<v:path o:connecttype="none"/><v:textbox><div style="text-align:left"/></v:textbox>\
<x:ClientData ObjectType="Note"><x:MoveWithCells/><x:SizeWithCells/><x:AutoFill>False</x:AutoFill>\
<x:Row>{row}</x:Row><x:Column>{column}</x:Column></x:ClientData></v:shape>"""


def address_of(reference: str) -> Address:
    """The address of a cell such as `B2`."""
    line, column = coordinate_to_tuple(reference)
    return Address(line, column - 1)


def reference(address: Address) -> str:
    """What a spreadsheet calls a cell, such as `B2`."""
    return f"{get_column_letter(address.place + 1)}{address.line}"


def read_notes(package: Package, sheet: str) -> dict[Address, str]:
    """The text of each note on a sheet, whoever wrote it."""
    part = package.find(sheet, "comments")
    return {
        address_of(comment.get("ref")): "".join(text for text, _ in runs_of(string))
        for comment in (package.stream(part, "{*}comment") if part else ())
        for string in comment.iterfind("{*}text")
    }


def as_noted(text: str, note: str) -> str:
    """A cell's text, or a gap if its note says that this text is a guess."""
    if clean(text) in map(clean, _GUESS.findall(note)):
        return Guessed(text)
    if _RELEASE_2.search(note) and text.strip("? "):
        raise NotText(
            "an earlier release noted a guess here, but not its text, so nobody can tell whether "
            "it was corrected. Delete the note if the cell is right, or else clear the cell.",
            text,
        )
    return text


def write_notes(package: Package, sheet: str, entries: Mapping[Address, Entry]) -> None:
    """Note these guesses, in place of earlier ones and after what the user has noted."""
    notes = {
        address: escaped("\n".join(filter(None, [f"{_OPENING} {clean(text)}", note, _CLOSING])))
        for address, (text, _, note) in entries.items()
    }
    if not (part := package.find(sheet, "comments")):
        empty = parse(f'<comments xmlns="{MAIN}"><authors/><commentList/></comments>')
        _, part = package.add(sheet, COMMENTS, empty)
    authors, comments = map(package.edit(part).find, ["{*}authors", "{*}commentList"])
    strings = {address_of(comment.get("ref")): comment.find("{*}text") for comment in comments}
    new = {address: note for address, note in notes.items() if address not in strings}
    if new:
        if AUTHOR not in (author.text for author in authors):
            child(authors, "author").text = AUTHOR
        author_id = str([author.text for author in authors].index(AUTHOR))
        for address in new:
            comment = child(comments, "comment", ref=reference(address), authorId=author_id)
            strings[address] = child(comment, "text")
        _add_boxes(package, sheet, new)
    for address, note in notes.items():
        old = OURS.search("".join(text for text, _ in runs_of(strings[address])))
        remarks = [
            line for line in (old[0] if old else "").splitlines() if not _LINE.fullmatch(line)
        ]
        _replace_ours(strings[address], escaped("".join(f"{line}\n" for line in remarks)) + note)
    _reply(package, sheet, notes)


def _replace_ours(string: Element, note: str) -> None:
    """Put a note in a comment's rich text. The user's runs keep their formatting."""
    for plain in string.findall("{*}t"):  # which cannot stand beside runs
        child(string, "r", before=["t"]).append(plain)
    pieces = string.findall("{*}r/{*}t")
    whole = "".join(piece.text or "" for piece in pieces)
    ours = {index for match in OURS.finditer(whole) for index in range(*match.span())}
    start = 0
    for piece in pieces:
        text = piece.text or ""
        piece.text = "".join(c for index, c in enumerate(text, start) if index not in ours)
        start += len(text)
        piece.set(XML_SPACE, "preserve")
        if not piece.text:
            string.remove(piece.getparent())
    piece = child(child(string, "r", before=["rPh", "phoneticPr"]), "t")
    piece.set(XML_SPACE, "preserve")
    piece.text = "\n\n" * (len(whole) > len(ours)) + note


def _add_boxes(package: Package, sheet: str, notes: Mapping[Address, str]) -> None:
    """Add the shapes without which Excel shows no notes. Its VML is not always XML."""
    root = package.edit(sheet)
    id_ = next(iter(root.xpath("*[local-name()='legacyDrawing']/@*")), None)
    if not (part := package.related(sheet).get(id_ or "")):
        layout = '<o:shapelayout v:ext="edit"><o:idmap v:ext="edit" data="1"/></o:shapelayout>'
        id_, part = package.add(sheet, VML, f"<xml {_NAMES}>{layout}</xml>".encode())
        etree.strip_elements(root, "{*}legacyDrawing")
        drawing = child(root, "legacyDrawing", before=[*_AFTER_DRAWING.split(), "extLst"])
        drawing.set(f"{{{root.nsmap.get('r', RELATIONSHIPS)}}}id", id_)
    vml = package.open(part).read()
    shapes = [] if b'id="_x0000_t202"' in vml else [_BOX_TYPE]
    last = max(map(int, re.findall(rb"_x0000_s(\d+)", vml)), default=1024)
    for number, ((line, place), note) in enumerate(notes.items(), last + 1):
        box: dict[str, Any] = {"names": _NAMES, "id": number, "row": line - 1, "column": place}
        shapes.append(_BOX.format(**box, **_size(note)))
    package[part] = vml.replace(b"</xml>", "".join(shapes).encode() + b"</xml>")


def _size(note: str) -> dict[str, int]:
    """A box for a note, in pixels, with room for the alternatives of a later guess."""
    lengths = [cell_len(line) for line in note.split("\n")]
    across = min(max(lengths), 60)
    lines = sum(max(1, -(-length // across)) for length in lengths)
    return {"width": 8 * across + 30, "height": 20 * max(lines, 6) + 30}


def _reply(package: Package, sheet: str, notes: Mapping[Address, str]) -> None:
    """Answer the threads on these cells, since Excel rewrites such a cell's note from them."""
    part, people = package.find(sheet, "threadedComment"), package.find(package.workbook, "person")
    if not (part and people and any(address_of(c.get("ref")) in notes for c in package.read(part))):
        return
    threads, persons, person = package.edit(part), package.edit(people), _guid(AUTHOR)
    if all(other.get("id") != person for other in persons):
        names = {"displayName": AUTHOR, "userId": AUTHOR, "providerId": "None"}
        child(persons, "person", ["extLst"], id=person, **names)
    threads[:] = [
        comment
        for comment in threads
        if not (comment.get("personId") == person and address_of(comment.get("ref")) in notes)
    ]
    for last in {comment.get("ref"): comment for comment in threads}.values():
        if note := notes.get(address_of(last.get("ref"))):
            thread = last.get("parentId", last.get("id"))
            reply = child(threads, "threadedComment", **last.attrib)
            reply.attrib.update({"personId": person, "id": _guid(thread), "parentId": thread})
            reply.attrib.pop("done", None)
            child(reply, "text").text = note
            last.addnext(reply)


def _guid(name: str) -> str:
    return f"{{{uuid.uuid5(uuid.NAMESPACE_OID, name)}}}".upper()
