"""Lines of text from a file as people save it: compressed or not, in any stated encoding."""

import codecs
import io
import json
import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import IO

from xopen import xopen

from sigmagraph.errors import UserError

LINE_LIMIT = 1_000_000  # characters

_NOT_TEXT = re.compile("[\0\ud800-\udfff]")
# Every packer's header has a control character, and text that begins like one (`BZh`) has none.
_BINARY = re.compile(rb"[\0-\x08\x0e-\x1f]")

# Marking bad bytes, rather than raising inside a buffer, lets the message name their line.
codecs.register_error("sigmagraph.mark", lambda error: ("\udcff", error.end))


def read_lines(path: Path, encoding: str | None = None, *, cut: bool = False) -> Iterator[str]:
    """The lines of a file. See `stream_lines`."""
    with opened(path) as file:
        yield from stream_lines(file, str(path), encoding, cut=cut)


def read_text(path: Path, encoding: str | None = None) -> str:
    """A whole file, however long its lines are."""
    with opened(path) as file:
        text = _decoded(file, str(path), encoding)
        content = text.read()
    if bad := _NOT_TEXT.search(content):
        raise _not_text(str(path), content.count("\n", 0, bad.start()) + 1, text.encoding)
    return content


def unpacked_name(path: Path) -> Path:
    """A path without the suffix of its packing."""
    packed = path.suffix.lower() in (".gz", ".bz2", ".xz", ".zst", ".zip")
    return path.with_suffix("") if packed else path


@contextmanager
def opened(path: Path, *, unzip: bool = True) -> Iterator[IO[bytes]]:
    """A file's bytes, unpacked. Its content tells how it is packed, whatever its name."""
    try:
        with path.open("rb") as file:
            # xopen would trust a suffix, but browsers unpack files without renaming them.
            file.raw.name = ""  # type: ignore[attr-defined]
            head = file.peek()[:64]
            if unzip and head.startswith(b"PK\x03\x04"):
                content = _only_member(path, file)
            else:
                content = xopen(file, "rb", threads=0) if _BINARY.search(head) else file
            with content:
                yield content
    except FileNotFoundError:
        raise UserError(f"{path}: no such file") from None
    except IsADirectoryError:
        raise UserError(f"{path} is a folder. Name a file, or several as {path / '*'}") from None
    except (UserError, ValueError):  # the caller's, about what it has read
        raise
    except Exception as error:  # each decompressor has errors of its own
        raise UserError(f"{path} cannot be read: {error}") from None


def _only_member(path: Path, file: IO[bytes]) -> IO[bytes]:
    archive = zipfile.ZipFile(file)
    names = [name for name in archive.namelist() if not re.search(r"^__MACOSX/|/$", name)]
    if len(names) != 1:
        raise UserError(
            f"{path} is an archive of {len(names)} files, not text. Unpack it; "
            "or, if it is a spreadsheet, name it as a `table` with `format: xlsx`."
        )
    return archive.open(names[0])


def codec_of(head: bytes, encoding: str | None) -> str:
    """The codec of a text that begins so. `encoding` is for one without a byte-order mark."""
    codec = json.detect_encoding(head)  # whose codecs take the mark off, and put it back
    return encoding if encoding and codec == "utf-8" else codec


def line_end(text: str) -> str:
    """Universal newlines would end a line at a stray CR too, and shift an aligned file's rows."""
    return "\r" if "\r" in text and "\n" not in text else "\n"


def stream_lines(
    stream: IO[bytes], name: str, encoding: str | None = None, *, cut: bool = False
) -> Iterator[str]:
    """Lines without their ends.

    A line beyond `LINE_LIMIT` is refused, or with `cut` shortened.
    """
    text = _decoded(stream, name, encoding)
    for number in count(1):
        try:
            rest = text.readline(LINE_LIMIT + 2)
        except UnicodeError:  # a stated `utf-16` raises past the handler if there is no mark
            raise _not_text(name, number, text.encoding) from None
        if not rest:
            return
        line = rest.rstrip("\r\n")
        if _NOT_TEXT.search(line):
            raise _not_text(name, number, text.encoding)
        if len(line) > LINE_LIMIT and not cut:
            raise UserError(
                f"{name}, line {number}: longer than the limit of {LINE_LIMIT:,} characters. "
                "Put one sentence on each line."
            )
        while len(rest) > LINE_LIMIT and not rest.endswith(("\n", "\r")):
            rest = text.readline(LINE_LIMIT + 2)
        yield line


def _decoded(stream: IO[bytes], name: str, encoding: str | None) -> io.TextIOWrapper:
    buffer = io.BufferedReader(stream, 1 << 16)  # type: ignore[type-var]
    try:
        codec = codec_of(head := buffer.peek(), encoding)
        end = line_end(head.decode(codec, "ignore"))
        return io.TextIOWrapper(buffer, codec, "sigmagraph.mark", end)
    except LookupError:
        raise UserError(f"{name}: unknown encoding '{encoding}'") from None


def _not_text(name: str, number: int, encoding: str) -> UserError:
    return UserError(
        f"{name}, line {number}: this is not {encoding.removesuffix('-sig')} text. Save the file "
        "as UTF-8, or name its encoding (perhaps cp1252, cp1251, shift_jis or utf-16-le) with "
        "`encoding:` in its corpus or with --encoding."
    )
