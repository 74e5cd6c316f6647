"""A workbook's cell styles: what they do to a text, and new ones for the cells that we write."""

from copy import deepcopy
from typing import NamedTuple

from lxml import etree
from openpyxl.styles.numbers import BUILTIN_FORMATS, BUILTIN_FORMATS_REVERSE

from sigmagraph.data.io.formats.xlsx.package import (
    MAIN,
    STYLES,
    Element,
    Package,
    child,
    parse,
    tag,
)
from sigmagraph.data.io.formats.xlsx.text import Font

_LEAST = """<styleSheet xmlns="{}">\
<fonts><font><sz val="11"/><name val="Calibri"/></font></fonts>\
<fills><fill><patternFill patternType="none"/></fill>\
<fill><patternFill patternType="gray125"/></fill></fills>\
<borders><border><left/><right/><top/><bottom/><diagonal/></border></borders>\
<cellStyleXfs><xf numFmtId="0" fontId="0" fillId="0" borderId="0"/></cellStyleXfs>\
<cellXfs><xf numFmtId="0" fontId="0" fillId="0" borderId="0" xfId="0"/></cellXfs>\
<cellStyles><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles></styleSheet>"""


class Style(NamedTuple):
    """What a cell's style says of its text."""

    number_format: str = "General"
    font: Font = Font()


def read_styles(package: Package) -> dict[int, Style]:
    """The cell styles, by the index that a cell has in `s`."""
    if not (part := package.find(package.workbook, "styles")):
        return {}
    root = package.read(part)
    formats = dict(BUILTIN_FORMATS)
    for form in root.iterfind("{*}numFmts/*"):
        formats[int(form.get("numFmtId"))] = form.get("formatCode")
    fonts = dict(enumerate(map(Font.of, root.iterfind("{*}fonts/*"))))
    styles = {}
    for index, xf in enumerate(root.iterfind("{*}cellXfs/*")):
        form, font = int(xf.get("numFmtId", 0)), int(xf.get("fontId", 0))
        styles[index] = Style(formats.get(form, f"number {form}"), fonts.get(font, Font()))
    return styles


class Stylesheet:
    """Adds styles to a workbook's. Those that it has keep their indices."""

    def __init__(self, package: Package) -> None:
        if not (part := package.find(package.workbook, "styles")):
            _, part = package.add(package.workbook, STYLES, parse(_LEAST.format(MAIN)))
        root = package.edit(part)
        self._lists: dict[str, Element] = {}
        at = len(root.findall("{*}numFmts"))
        for least in list(parse(_LEAST.format(etree.QName(root).namespace))):
            if (stated := root.find(least.tag)) is None:
                root.insert(at, stated := least)
            stated.extend(least[len(stated) :])  # Excel takes the first two fills for these
            self._lists[tag(stated)], at = stated, root.index(stated) + 1

    def colour(self, style: int) -> str | None:
        """A style's fill as RRGGBB, or "" if it is given in another way. White counts as none."""
        fill = self._item("fills", self._item("cellXfs", style).get("fillId", 0))
        if (pattern := fill.find("{*}patternFill")) is None:
            return "" if len(fill) else None
        colour = next((dict(c.attrib) for c in pattern.iterfind("{*}fgColor")), {})
        rgb = colour.get("rgb", "")[-6:].upper()
        white = pattern.get("patternType") == "solid" and (
            rgb == "FFFFFF" or colour == {"theme": "0"}
        )
        return None if white or pattern.get("patternType", "none") == "none" else rgb

    def for_text(self, style: int, tint: str | None = None, bold: bool = False) -> int:
        """A style like this one, in which a text reads as it is typed, now and later."""
        xf = deepcopy(self._item("cellXfs", style))
        xf.attrib.update({"numFmtId": str(BUILTIN_FORMATS_REVERSE["@"]), "applyNumberFormat": "1"})
        font = deepcopy(self._item("fonts", xf.get("fontId", 0)))
        if bold or Font.of(font) != Font():
            etree.strip_elements(font, "{*}vertAlign", "{*}strike")
            font[:0] = [child(font, "b")] if bold else []
            xf.attrib.update({"fontId": str(self._index("fonts", font)), "applyFont": "1"})
        if tint:
            fill = deepcopy(self._item("fills", 0))
            fill.clear()
            child(child(fill, "patternFill", patternType="solid"), "fgColor", rgb=f"FF{tint}")
            xf.attrib.update({"fillId": str(self._index("fills", fill)), "applyFill": "1"})
        return self._index("cellXfs", xf)

    def _item(self, name: str, index: int | str) -> Element:
        items = self._lists[name]
        return items[int(index) if int(index) < len(items) else 0]

    def _index(self, name: str, item: Element) -> int:
        """Where a list has this item, which is added if it is new."""
        items, wanted = self._lists[name], _contents(item)
        for index, other in enumerate(items):
            if _contents(other) == wanted:
                return index
        items.append(item)
        items.set("count", str(len(items)))
        return len(items) - 1


def _contents(item: Element) -> list[tuple[str, dict[str, str]]]:
    return [(element.tag, dict(element.attrib)) for element in item.iter()]
