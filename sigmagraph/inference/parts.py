"""Cutting a line that is too long for a model into parts that it can translate one by one."""

from collections.abc import Iterator, Sequence

import regex

from sigmagraph.data.text.language import Language
from sigmagraph.edges.network import Network
from sigmagraph.graph.paths import Path
from sigmagraph.inference.flags import Flags
from sigmagraph.inference.hypothesis import Input
from sigmagraph.inference.proposing import function_of
from sigmagraph.inference.text_edge import TextEdge

# After a stop and any closing quotes or brackets. Full-width stops need no space after them.
# A stop that stands apart is an operator, as in SPARQL or `a ? b : c`.
_BETWEEN_SENTENCES = regex.compile(
    r"""(?<=\S)\p{STerm}["'\p{Pf}\p{Pe}]*\K\s+|[。！？][\p{Pf}\p{Pe}]*+\K(?!\p{STerm})"""
)


class Cutter:
    """Gives the parts of a line that a hop translates alone: its words, its sentences, or all."""

    def __init__(self, network: Network, leg: Path, by_word: bool | None) -> None:
        self._network, self._leg, self._asked = network, leg, by_word
        single_words = leg.is_edge and network.languages[leg.sources[0]].single_words
        self.by_word = single_words if by_word is None else by_word
        self._languages = TextEdge(network, leg).languages

    def parts(self, text: Input) -> tuple[Sequence[Input], Flags]:
        if not isinstance(text, str):  # cells cannot be cut into parts that match
            return [text], Flags()
        parts, flags, spec, hop = [text], Flags(), self._network.spec, self._leg.ends
        if self.by_word and len(words := text.split()) > 1:
            parts, flags = words, Flags(by_word=not self._asked)
        if function_of(self._network, self._leg):  # which reads any length
            return parts, flags
        # Their outputs grow with their input, where other models' end at the length limit.
        language, unbounded = (
            self._languages[hop[0]],
            hop in spec.pretrained or hop in spec.structured or hop in spec.counted,
        )
        most = language.options.max_length if unbounded else language.limit
        pieces = [piece for part in parts for piece in parts_of(part, language, most)]
        in_parts = len(pieces) > len(parts)
        return pieces, flags | Flags(too_long=in_parts, in_parts=in_parts)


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
