"""Reading YAML as people mean it: `no` is a name, `007` is text, and a repeated key is an error."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from sigmagraph.config.options import Key
from sigmagraph.errors import UserError

SIZE_LIMIT = 1_000_000  # bytes
VALUE_LIMIT = 100_000  # keys and values, with aliases expanded
DEPTH_LIMIT = 32

_INTEGER = re.compile(r"[-+]?(0|[1-9][0-9_]{0,30})")
_FLOAT = re.compile(r"[-+]?((\d+\.\d*|\.\d+)([eE][-+]?\d+)?|\d+[eE][-+]?\d+)", re.ASCII)
_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}


@dataclass(frozen=True)
class Document:
    value: Any
    lines: dict[Key, int]

    def line_of(self, key: Sequence[str | int]) -> int | None:
        """The line of a key, or of the nearest key above it that the text has."""
        nearest = (tuple(key[:depth]) for depth in range(len(key), 0, -1))
        return next((self.lines[each] for each in nearest if each in self.lines), None)


def read_yaml(path: Path) -> Document:
    try:
        with path.open("rb") as file:
            content = file.read(SIZE_LIMIT + 1)
    except OSError as error:
        raise UserError(f"{path} cannot be read: {error.strerror}") from None
    if len(content) > SIZE_LIMIT:
        raise UserError(f"{path} is larger than the limit of {SIZE_LIMIT:,} bytes for a graph file")
    return parse_yaml(content, str(path))


def parse_yaml(content: str | bytes, name: str) -> Document:
    """
    >>> parse_yaml("{no: 007, rate: 1e-3, steps: 10}", "text").value
    {'no': '007', 'rate': 0.001, 'steps': 10}
    """
    builder = _Builder(name)
    try:
        root = yaml.compose(content, yaml.BaseLoader)
        return Document(root and builder.build(root, ()), builder.lines)
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        line = f", line {mark.line + 1}" if mark else ""
        problem = ", ".join(filter(None, [error.context, error.problem]))
        hint = " Indent with spaces." if "'\\t'" in problem else ""
        raise UserError(f"{name}{line}: not valid YAML: {problem}.{hint}") from None
    except yaml.reader.ReaderError as error:
        raise UserError(f"{name} is not text ({error.reason}); save it as UTF-8") from None
    except RecursionError:
        raise UserError(f"{name} is nested deeper than the limit of {DEPTH_LIMIT}") from None


class _Builder:
    """Turns nodes into plain values, within the limits, and notes the line of each."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.lines: dict[Key, int] = {}
        self.values = 0

    def build(self, node: yaml.Node, key: Key) -> Any:
        self.values += 1
        if self.values > VALUE_LIMIT:
            raise UserError(f"{self.name} expands to more than the limit of {VALUE_LIMIT:,} values")
        if len(key) > DEPTH_LIMIT:
            raise RecursionError
        self.lines.setdefault(key, node.start_mark.line + 1)
        if isinstance(node, yaml.SequenceNode):
            return [self.build(item, (*key, place)) for place, item in enumerate(node.value)]
        if isinstance(node, yaml.ScalarNode):
            return node.value if node.style else _scalar(node.value)
        return self._mapping(node, key)

    def _mapping(self, node: yaml.Node, key: Key) -> dict[str, Any]:
        own: dict[str, Any] = {}
        for name, value in node.value:
            line = name.start_mark.line + 1
            if not isinstance(name, yaml.ScalarNode):
                raise UserError(f"{self.name}, line {line}: a key must be a plain name")
            if name.value in own:
                raise UserError(f"{self.name}, line {line}: the key '{name.value}' is given twice")
            self.lines[*key, name.value] = line
            own[name.value] = self.build(value, (*key, name.value))
        merged = own.pop("<<", [])
        for other in merged if isinstance(merged, list) else [merged]:
            if not isinstance(other, dict):
                raise UserError(f"{self.name}, line {self.lines[*key, '<<']}: `<<` takes a mapping")
            own = other | own
        return own


def _scalar(text: str) -> Any:
    if _INTEGER.fullmatch(text):
        return int(text.replace("_", ""))
    if _FLOAT.fullmatch(text):
        return float(text)
    return _WORDS.get(text.lower(), text)
