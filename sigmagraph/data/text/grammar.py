"""A context-free grammar of a language, as the tokens that may come next (Earley 1970)."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated

import numpy as np
import regex
from pydantic import AfterValidator, Field

from sigmagraph.data.text.vocabulary import EOS, UNK, Vocabulary


def _is_pattern(word: str) -> bool:
    return len(word) > 2 and word[0] == word[-1] == "/"


def _words(rules: Mapping[str, Sequence[str]]) -> list[str]:
    return [word for options in rules.values() for option in options for word in option.split()]


def _checked(rules: dict[str, list[str]]) -> dict[str, list[str]]:
    for name, options in rules.items():
        if not options or not all(map(str.strip, options)):
            raise ValueError(f"'{name}' needs one or more alternatives, and none can be empty")
    for name in list(rules)[1:]:
        if name not in _words({other: rules[other] for other in rules if other != name}):
            raise ValueError(f"no other rule uses '{name}', so it may be mistyped in one")
    for word in filter(_is_pattern, _words(rules)):
        try:
            regex.compile(word[1:-1])
        except regex.error as error:
            raise ValueError(f"{word} is not a regular expression: {error}") from None
    return rules


Rules = Annotated[
    dict[str, list[Annotated[str, Field(coerce_numbers_to_str=True)]]], AfterValidator(_checked)
]
"""Names with their alternatives, in which a word is a name, a `/pattern/` or a token."""


def literals(rules: Rules) -> list[str]:
    """The tokens that the rules spell out."""
    return [word for word in _words(rules) if word not in rules and not _is_pattern(word)]


@dataclass(eq=False)
class _Call:
    """A name that is expected at some place in a text."""

    returns: list["_Item"] = field(default_factory=list)  # how the text goes on after it
    needs: float = math.inf  # the fewest tokens that this takes


_Item = tuple[tuple[str, ...], _Call | None]
"""The rest of an alternative, and the call that it answers."""


@dataclass
class _State:
    """All that matters of a text so far."""

    waiting: list[_Item]  # for a token
    needs: np.ndarray  # for each id, the fewest tokens in which the text can end if it comes next
    after: dict[int, "_State"] = field(default_factory=dict)


class Grammar:
    """Rules over a vocabulary. The first name stands for a whole text."""

    def __init__(self, rules: Rules, vocabulary: Vocabulary) -> None:
        self._rules = {name: [tuple(option.split()) for option in rules[name]] for name in rules}
        self._size = len(vocabulary)
        self._ids = {
            word: set(vocabulary.encode(_matching(word, vocabulary.tokens))) - {UNK}
            for word in set(_words(rules)) - rules.keys()
        }
        self.unmatched = sorted(w for w, ids in self._ids.items() if _is_pattern(w) and not ids)
        self._shortest = dict.fromkeys([*rules, *self._ids], math.inf)
        self._shortest |= {word: 1 for word, ids in self._ids.items() if ids}
        for _ in rules:
            for name, options in self._rules.items():
                self._shortest[name] = min(self._needs((option, None)) for option in options)
        self._states: dict[frozenset[_Item], _State] = {}
        self._start = self._state(frozenset([((next(iter(rules)),), None)]))
        self.shortest = self._shortest[next(iter(rules))]

    def allowed(self, ids: Sequence[int], limit: int) -> np.ndarray:
        """[symbols]: which may follow, so that the text can end within `limit` tokens.

        A text that has left the grammar can only end.
        """
        allowed = self._after(ids).needs <= limit - len(ids)
        allowed[EOS] |= not allowed.any()
        return allowed

    def accepts(self, ids: Sequence[int]) -> bool:
        """Whether this is a whole text of the grammar."""
        return bool(self._after(ids).needs[EOS] == 0)

    def _after(self, ids: Iterable[int]) -> _State:
        state = self._start
        for symbol in ids:
            if symbol not in state.after:
                read = ((w[1:], call) for w, call in state.waiting if symbol in self._ids[w[0]])
                state.after[symbol] = self._state(frozenset(read))
            state = state.after[symbol]
        return state

    def _needs(self, item: _Item) -> float:
        rest, call = item
        return sum(map(self._shortest.__getitem__, rest)) + (call.needs if call else 0)

    def _state(self, items: frozenset[_Item]) -> _State:
        """Complete and predict. Texts that leave the same items share their state."""
        if items in self._states:
            return self._states[items]
        state, calls = _State([], np.full(self._size, math.inf)), dict[str, _Call]()
        todo, seen = list(items), set[_Item]()
        while todo:
            if (item := todo.pop()) in seen:
                continue
            seen.add(item)
            rest, call = item
            if rest and (name := rest[0]) in self._rules:
                calls.setdefault(name, _Call()).returns.append((rest[1:], call))
                todo += [(option, calls[name]) for option in self._rules[name]]
            elif rest:
                state.waiting.append(item)
            elif call:
                todo += call.returns
            else:
                state.needs[EOS] = 0
        for call in list(calls.values()) * len(calls):  # they may return into each other
            call.needs = min(map(self._needs, call.returns))
        for item in state.waiting:
            ids = list(self._ids[item[0][0]])
            state.needs[ids] = state.needs[ids].clip(max=self._needs(item))
        return self._states.setdefault(items, state)


def _matching(word: str, tokens: Sequence[str]) -> Iterable[str]:
    return filter(regex.compile(word[1:-1]).fullmatch, tokens) if _is_pattern(word) else [word]
