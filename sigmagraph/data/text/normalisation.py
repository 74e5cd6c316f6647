"""The normal form of text."""

import re
import unicodedata

_BREAKS = re.compile("\r\n|[\n\r\v\f\x1c-\x1e\x85\u2028\u2029]")


def clean(text: str) -> str:
    r"""The one form in which text is held: composed, trimmed and on one line.

    >>> clean(" e\u0301a\u2028b\r")
    'éa b'
    """
    return unicodedata.normalize("NFC", _BREAKS.sub(" ", text).lstrip("\ufeff").strip())
