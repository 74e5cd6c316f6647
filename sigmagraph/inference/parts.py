"""Cutting a line that is too long for a model into parts that it can translate one by one."""

from collections.abc import Iterator

import regex

from sigmagraph.data.text.language import Language

# After a stop and any closing quotes or brackets. Full-width stops need no space after them.
# A stop that stands apart is an operator, as in SPARQL or `a ? b : c`.
_BETWEEN_SENTENCES = regex.compile(
    r"""(?<=\S)\p{STerm}["'\p{Pf}\p{Pe}]*\K\s+|[。！？][\p{Pf}\p{Pe}]*+\K(?!\p{STerm})"""
)


def parts_of(text: str, language: Language, most: int) -> list[str]:
    """The sentences of a text that has over `most` tokens. One beyond `max_length` is halved."""
    if len(language.split(text)) <= most:
        return [text]
    parts: list[str] = []
    for sentence in filter(str.strip, _BETWEEN_SENTENCES.split(text)):
        readable = len(language.split(sentence)) <= language.options.max_length
        parts += [sentence] if readable else _halves(sentence.strip(), language)
    return parts


def _halves(text: str, language: Language) -> Iterator[str]:
    """Parts no longer than the training texts, cut at a space where there is one."""
    units, joint = (
        (words, " ") if len(words := text.split()) > 1 else (regex.findall(r"\X", text), "")
    )
    if len(units) < 2 or len(language.split(text)) <= language.longest:
        yield text
        return
    yield from _halves(joint.join(units[: len(units) // 2]), language)
    yield from _halves(joint.join(units[len(units) // 2 :]), language)
