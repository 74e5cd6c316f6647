"""Telling a model the direction as its family expects: with tags, a forced token or a prompt."""

import difflib
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from sigmagraph.data.text.language import Language
from sigmagraph.edges.pretrained.options import Pretrained
from sigmagraph.errors import UserError
from sigmagraph.graph.paths import Hop

PROBE = "a"  # a text, to see what a tokenizer puts around one
T5_FAMILY = "t5", "mt5", "umt5", "longt5", "switch_transformers"

AddTag = Callable[[str], int]
"""Makes a tag for a new code, and gives its id."""


class Cue(NamedTuple):
    """The model's ids around a source, and those that its output is forced to begin with."""

    before: list[int]
    after: list[int]
    opening: list[int]


class Family:
    """The conventions of a model, as its tokenizer and its configuration show them."""

    def __init__(self, tokenizer: Any, config: Any, start: int | None, end: int) -> None:
        self._tokenizer, self._config, self._end = tokenizer, config, end
        self._first = end if start is None else start
        self._tags_source = hasattr(tokenizer, "src_lang")  # Marian tags only the target
        self.tags: Mapping[str, int] = {
            tag[2:-2]: tokenizer.convert_tokens_to_ids(tag)
            for tag in getattr(tokenizer, "supported_language_codes", ())
        }
        if self._tags_source:
            self.tags = getattr(tokenizer, "lang_code_to_id", None) or {
                str(tag): tokenizer.convert_tokens_to_ids(str(tag))
                for tag in tokenizer.extra_special_tokens
            }

    def cue(
        self,
        hop: Hop,
        model: Pretrained,
        languages: Mapping[str, Language],
        several: bool,
        add: AddTag,
    ) -> Cue:
        """An edge's cue. `several` says if the model has other targets."""

        def tag(name: str) -> int:
            options = languages[name].options
            return self._tag(name, name if options.latent else options.code, model, add)

        source, target = (_in_words(name, languages[name].options.code) for name in hop)
        if not self._config.is_encoder_decoder:
            return self._continuing(source, target, model)
        prompt = ""
        if model.prompt and not self.tags:
            if self._config.model_type in T5_FAMILY:
                prompt = f"translate {source} to {target}: "
            elif several and model.frozen and not model.prefix:
                raise UserError(
                    f"{model.name} has no tags and takes no prompt, so frozen it goes one way. "
                    "Give it only to that edge, as in `a -> b`."
                )
            elif several:
                prompt = f"translate {source} to {target}:\n"
        before, after = self._around("text")
        before += self._leading(model.prefix or prompt)
        if not self._tags_source:
            wanted = bool(self.tags) and model.prompt and not model.prefix
            forced = self._around("text_target")[0]
            return Cue([tag(hop[1]), *before] if wanted else before, after, [self._first, *forced])
        known = set(self.tags.values())
        before, after = ([tag(hop[0]) if n in known else n for n in ids] for ids in (before, after))
        # The first mBART has its tags after the text, and starts its decoder from the target's.
        return Cue(before, after, [self._first, tag(hop[1])][after[-1] != self._end :])

    def _continuing(self, source: str, target: str, model: Pretrained) -> Cue:
        """A decoder-only model's. Line breaks part the texts, so each is split as it is alone."""
        unprompted = bool(model.prefix) or not model.prompt
        if _end_of_turn(self._tokenizer) == self._end:
            asked = model.prefix if unprompted else f"Translate from {source} to {target}:\n"
            head, _, tail = self._tokenizer.apply_chat_template(
                [{"role": "user", "content": asked + "\0"}],
                tokenize=False,
                add_generation_prompt=True,
                enable_thinking=False,
            ).partition("\0")
            before = self._leading(head)
        else:
            head, tail = (model.prefix, "\n") if unprompted else (f"{source}:\n", f"\n{target}:\n")
            before = self._around("text")[0] + self._leading(head)
        *after, last = self._ids(tail) or [self._end]
        return Cue(before, after, [last])

    def _tag(self, name: str, code: str | None, model: Pretrained, add: AddTag) -> int:
        if (code or name) in self.tags:
            return self.tags[code or name]
        if code and not model.frozen:
            return add(code)
        way = "" if model.frozen else " A code that the model lacks gets a new tag."
        raise UserError(
            f"{model.name} has no tag for {code or name!r}. Set languages.{name}.code to its "
            f"code, such as {', '.join(self.nearest(code or name))}.{way}"
        )

    def nearest(self, code: str) -> list[str]:
        """The model's three codes that look most like this one."""
        return difflib.get_close_matches(code, self.tags, 3, cutoff=0)

    def _ids(self, text: str) -> list[int]:
        return list(self._tokenizer(text, add_special_tokens=False).input_ids)

    def _around(self, side: str) -> tuple[list[int], list[int]]:
        """The special ids before and after a source, or with `text_target` a target."""
        bare = self._tokenizer(**{side: PROBE}, add_special_tokens=False).input_ids
        whole = self._tokenizer(**{side: PROBE}).input_ids
        first = whole.index(bare[0])
        return whole[:first], whole[first + len(bare) :]

    def _leading(self, prefix: str) -> list[int]:
        """A prefix's ids. A tokenizer may count its last space to the word that follows."""
        whole, text = self._ids(prefix + PROBE), self._ids(PROBE)
        return whole[: -len(text)] if whole[-len(text) :] == text else self._ids(prefix)


def end_of_output(tokenizer: Any, model: Any) -> int:
    """The id that ends an output: a chat template's, if the model itself stops at that.

    A base model may ship a template whose tokens it never learned, and adapters cannot teach them.
    """
    if model.config.is_encoder_decoder or (turn := _end_of_turn(tokenizer)) is None:
        return int(tokenizer.eos_token_id)
    stops: list[int] = []
    for config in model.generation_config, model.config:
        ids = getattr(config, "eos_token_id", None)
        stops += [ids] if isinstance(ids, int) else ids or []
    stops = stops or [tokenizer.eos_token_id]
    return next(n for n in (turn, tokenizer.eos_token_id, *stops) if n in stops)


def _end_of_turn(tokenizer: Any) -> int | None:
    """The id with which the chat template ends an answer, if there is a template."""
    if not tokenizer.chat_template:
        return None
    turns = [{"role": "user", "content": PROBE}, {"role": "assistant", "content": "\0"}]
    rest = tokenizer.apply_chat_template(turns, tokenize=False).partition("\0")[2]
    ids = tokenizer(rest, add_special_tokens=False).input_ids
    return int(
        next((n for n in ids if n in tokenizer.added_tokens_decoder), tokenizer.eos_token_id)
    )


def _in_words(name: str, code: str | None) -> str:
    """A language as a prompt names it.

    >>> _in_words("upper_sorbian", "hsb_Latn"), _in_words("de", "German")
    ('Upper Sorbian', 'German')
    """
    return code if code and code.istitle() and "_" not in code else name.replace("_", " ").title()
