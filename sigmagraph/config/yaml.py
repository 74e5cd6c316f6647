"""Reading YAML as people mean it: `no` is a name, `007` is text, and a repeated key is an error."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from sigmagraph.config.options import Key, Options
from sigmagraph.config.scalars import is_text
from sigmagraph.errors import UserError

SIZE_LIMIT = 1_000_000  # bytes
VALUE_LIMIT = 100_000  # keys and values, with aliases expanded
DEPTH_LIMIT = 32

# Unquoted text has a type only if it is spelled so. PyYAML's own rules make False of `no` and 7 of
# `007`. A parser of YAML 1.2 would refuse `{english:{}}`, and misread `{english:, german:}`.
_TYPES = re.compile(
    r"(?P<null>|~|null)|(?P<bool>true|false)|(?P<int>[-+]?(0|[1-9][\d_]{,30}))"
    r"|(?P<float>[-+]?((\d+\.\d*|\.\d+)(e[-+]?\d+)?|\d+e[-+]?\d+))",
    re.ASCII | re.IGNORECASE,
)
_UNTYPED = {"scalar": "str", "sequence": "seq", "mapping": "map"}
_TAG = "tag:yaml.org,2002:"


@dataclass(frozen=True)
class Document:
    """The value of a YAML text, and the line of each of its keys."""

    value: Any
    lines: dict[Key, int]

    def line_of(self, key: Sequence[str | int]) -> int | None:
        """The line of a key, or of the nearest key above it that the text has."""
        nearest = (tuple(key[:depth]) for depth in range(len(key), 0, -1))
        return next((self.lines[above] for above in nearest if above in self.lines), None)


def read_yaml(path: Path, schema: type[Options] | None = None) -> Document:
    """The document in a file."""
    try:
        with path.open("rb") as file:
            content = file.read(SIZE_LIMIT + 1)
    except OSError as error:
        raise UserError(f"{path} cannot be read: {error.strerror}") from None
    if len(content) > SIZE_LIMIT:
        raise UserError(f"{path} is larger than the limit of {SIZE_LIMIT:,} bytes for a graph file")
    return parse_yaml(content, str(path), schema)


def parse_yaml(
    content: str | bytes, name: str, schema: type[Options] | None = None, under: Key = ()
) -> Document:
    """The document in a text, which messages call `name`. It stands `under` a key of the schema.

    >>> parse_yaml("{no: 007, rate: 1e-3, steps: 10}", "text").value
    {'no': '007', 'rate': 0.001, 'steps': 10}
    """
    try:
        if (root := yaml.compose(content, yaml.BaseLoader)) is None:
            return Document(None, {})
        lines: dict[Key, int] = {}
        walk = _walk(root, (), root, lambda key, text: is_text(schema, under + key, text))
        for key, line in walk:
            if key in lines:
                raise UserError(f"{name}, line {line}: the key '{key[-1]}' is given twice")
            if len(lines) == VALUE_LIMIT:
                raise UserError(f"{name} expands to more than the limit of {VALUE_LIMIT:,} values")
            lines[key] = line
        value = yaml.constructor.SafeConstructor().construct_document(root)
        return Document(json.loads(json.dumps(value)), lines)  # so that each alias is a copy
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        where = f", line {mark.line + 1}" if mark else ""
        problem = ", ".join(filter(None, [error.context, error.problem]))
        hint = " Indent with spaces." if "'\\t'" in problem else ""
        raise UserError(f"{name}{where}: not valid YAML: {problem}.{hint}") from None
    except yaml.reader.ReaderError as error:
        raise UserError(f"{name} is not text ({error.reason}); save it as UTF-8") from None
    except RecursionError:
        raise UserError(f"{name} is nested deeper than the limit of {DEPTH_LIMIT}") from None


def _walk(
    node: Any, key: Key, label: Any, as_text: Callable[[Key, str], bool]
) -> Iterator[tuple[Key, int]]:
    """Every key under a node, with its line. Tags each node with the type to be built of it."""
    if len(key) > DEPTH_LIMIT:
        raise RecursionError
    yield key, label.start_mark.line + 1
    node.tag = _TAG + _UNTYPED[node.id]
    typed = node.id == "scalar" and not node.style and _TYPES.fullmatch(node.value)
    if typed and not as_text(key, node.value):
        node.tag = _TAG + str(typed.lastgroup)
    for place, item in enumerate(node.value if node.id == "sequence" else ()):
        yield from _walk(item, (*key, place), item, as_text)
    for name, item in node.value if node.id == "mapping" else ():
        if name.id != "scalar":
            raise yaml.MarkedYAMLError(None, None, "a key must be a plain name", name.start_mark)
        name.tag = _TAG + ("merge" if name.value == "<<" else "str")
        yield from _walk(item, (*key, name.value), name, as_text)
