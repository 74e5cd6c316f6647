"""One pretrained model that serves several edges, with its adapters and its new tokens."""

import logging
import warnings
from collections.abc import Iterable, Mapping
from itertools import groupby
from typing import Any, NamedTuple, Self, cast

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from sigmagraph.data.text.language import Language, LanguageOptions
from sigmagraph.data.text.pretrained import PretrainedTokenizer, Side
from sigmagraph.data.text.subwords import HuggingFace, Subwords
from sigmagraph.data.text.tokenizers import TOKENIZERS
from sigmagraph.data.text.vocabulary import EOS, UNK, Vocabulary
from sigmagraph.edges.pretrained.checkpoint import Checkpoint, SavedConfig, embed
from sigmagraph.edges.pretrained.cues import Cue, Family
from sigmagraph.edges.pretrained.options import Pretrained
from sigmagraph.errors import UserError, needing
from sigmagraph.graph.paths import Hop, name_of
from sigmagraph.nn.embeddings import Dictionary
from sigmagraph.nn.kernel.linear import WideLinear

log = logging.getLogger(__name__)


class Habits(NamedTuple):
    """Ways of using a model that its saved weights may have been adapted to."""

    copies_embeddings: bool = False  # each language learns its own copy of them
    keeps_limit: bool = False  # outputs end at the target's limit, however long the source is
    renormalises: bool = False  # scores are normalised over the target's tokens
    scales_twice: bool = False  # a decoder that scales its inputs, as Pegasus's, gets them scaled


class Backbone(nn.Module):
    """A model, the cue of each edge that it serves, and the way from languages' ids to its own.

    New tags and letters are numbered after the model's tokens. Each starts from the unknown token
    and learns its difference from that, so the pretrained weights need not change.
    """

    def __init__(
        self,
        checkpoint: Checkpoint,
        saved: SavedConfig,
        edges: Mapping[Hop, Pretrained],
        languages: Mapping[str, Language],
    ) -> None:
        super().__init__()
        self.options = options = next(iter(edges.values()))
        self.model = checkpoint.twin() if options.keeps_weights else checkpoint.model
        for module in self.model.modules():
            if type(module) is nn.Linear:
                module.__class__ = WideLinear
        self.fixed = list(self.model.parameters()) if options.keeps_weights else []
        self.width = self.model.get_input_embeddings().embedding_dim
        self.size = self.model.get_input_embeddings().num_embeddings
        self.scale, self.special = saved["scale"], saved["special"]
        self.habits = Habits(**saved["habits"])
        self.added: list[str] = list(saved["added"])
        named = {"name": options.name} | ({"letters": True} if options.add_letters else {})
        self.tokenizer = cast(Subwords, TOKENIZERS.parse(saved["tokenizer"] | named))
        self._ids = self.tokenizer.inventory()
        self.lacking = self._lacking(languages[name] for hop in edges for name in hop)
        for letter in self.lacking if options.add_letters else ():
            self._add(letter)
        self.cues = self._cues(saved, edges, languages)
        self.saved_config = saved | {"added": self.added, "cues": self.cues}
        if self.added:
            self.new_inputs = nn.Parameter(0.3 * torch.randn(len(self.added), self.width))
            self.new_outputs = nn.Parameter(torch.zeros(len(self.added), self.width))
        if options.lora:
            _adapt(self.model, options.name, options.lora)
        self.train()

    def train(self, mode: bool = True) -> Self:
        """Dropout is for weights that learn. Adapters are too few to need it, and it is slow."""
        return super().train(mode and not self.options.keeps_weights)

    def embed(self, ids: Tensor) -> Tensor:
        """The vectors of the model's ids."""
        if not self.added:
            return embed(self.model, ids)
        ids = ids.to(self.model.device)
        vectors = embed(self.model, ids.masked_fill(new := ids >= self.size, self.special[UNK]))
        differences = self.new_inputs[ids[new] - self.size] * self.scale
        return vectors.index_put((new,), differences.to(vectors), accumulate=True)

    def logits(self, **inputs: Any) -> tuple[Tensor, Any]:
        """[rows, steps, the model's ids and the new ones], and the model's cache."""
        result = self.model(**inputs, output_hidden_states=bool(self.added))
        logits = result.logits
        if self.added:
            states = (result.get("decoder_hidden_states") or result.hidden_states)[-1]
            states = F.layer_norm(states[:, -logits.shape[1] :], [self.width])
            new = logits[..., self.special[UNK], None] + F.linear(states, self.new_outputs)
            logits = torch.cat([logits[..., : self.size], new], -1)
        return logits.to(self.model.dtype), result.cache  # out of half precision

    def has_tokens_of(self, language: Language) -> bool:
        """Whether a language has the model's tokens."""
        has_subwords = isinstance(language.tokenizer, PretrainedTokenizer | HuggingFace)
        return has_subwords and set(language.tokenizer.inventory()) == self._ids.keys()

    def speaks(self, language: Language, side: Side) -> bool:
        """Whether it is also split as the model splits that side."""
        two_sided = isinstance(self.tokenizer, PretrainedTokenizer) and self.tokenizer.two_sided
        same_side = not two_sided or getattr(language.tokenizer, "side", None) == side
        return same_side and self.has_tokens_of(language)

    def language(self, side: Side, max_length: int) -> Language:
        """The model's own tokens as a language."""
        letters = (token for token in self.added if len(token) == 1)
        vocabulary = Vocabulary([*sorted(self._ids, key=self._ids.__getitem__), *letters])
        tokenizer = self.tokenizer.model_copy(update={"side": side})
        return Language(LanguageOptions(max_length=max_length), tokenizer, vocabulary, max_length)

    def columns(self, language: Language) -> Tensor:
        """The model's id for each of the language's."""
        ids = {token: self.size + number for number, token in enumerate(self.added)}
        ids |= {t: n for t, n in self._ids.items() if n < self.size}  # some tokens have no row
        columns = (ids.get(token, self.special[UNK]) for token in language.vocabulary.tokens)
        return torch.tensor([*self.special, *columns])

    def dictionary(self, language: Language) -> Dictionary:
        """The model's embeddings, for a language that has its tokens."""
        borrowed = Borrowed(self, self.columns(language))
        return Dictionary(borrowed().detach()) if self.habits.copies_embeddings else borrowed

    def reads(self, dictionary: Dictionary) -> bool:
        """Whether a dictionary's vectors mean to this model what its own do."""
        if not isinstance(dictionary, Borrowed):
            return self.habits.copies_embeddings and dictionary.width == self.width
        ours, theirs = (
            (backbone.options.name, backbone.options.keeps_weights, backbone.added)
            for backbone in (self, dictionary.backbone)
        )
        return dictionary.backbone is self or (ours == theirs and not self.added)

    def report(self) -> None:
        """Say how the edges are cued, and what the model lacks."""
        name, tokenizer = self.options.name, self.tokenizer
        if letters := " ".join(self.lacking[:30]) + " …" * (len(self.lacking) > 30):
            if self.options.add_letters:
                log.info(f"{name} gets new tokens for the letters {letters}")
            else:
                way = "" if self.options.frozen else " Its option `add_letters: true` adds them."
                log.warning(f"{name} can neither read nor write the letters {letters}.{way}")
        if not isinstance(tokenizer, PretrainedTokenizer):
            return
        for tag in (token for token in self.added if len(token) > 1):
            others = self._family(None).nearest(tag[1:-1])
            log.warning(f"{name} gets the new tag {tag}. Its nearest are {', '.join(others)}")
        for edge, cue in list(self.cues.items())[:6]:
            before, after, opening = map(self._spelled, cue)
            log.info(f"{edge} gives {name} {f'{before}…{after}'!r}, and begins with {opening!r}")

    def _spelled(self, ids: list[int]) -> str:
        assert isinstance(self.tokenizer, PretrainedTokenizer)
        decode = self.tokenizer.backend.decode
        return "".join(
            "".join(self.added[n - self.size] for n in stretch) if new else decode(list(stretch))
            for new, stretch in groupby(ids, lambda n: n >= self.size)
        )

    def _add(self, token: str) -> int:
        if token not in self.added:
            self.added.append(token)
        return int(self.size + self.added.index(token))

    def _lacking(self, languages: Iterable[Language]) -> list[str]:
        """The letters of these languages that the tokenizer has no token for, commonest first."""
        vocabularies = dict.fromkeys(language.vocabulary for language in languages)
        tokens = (t for vocabulary in vocabularies for t in vocabulary.tokens if t not in self._ids)
        letters = dict.fromkeys("".join("".join(tokens).split()))
        return [char for char in letters if not self._ids.keys() >= set(self.tokenizer.split(char))]

    def _family(self, start: int | None) -> Family:
        assert isinstance(self.tokenizer, PretrainedTokenizer)
        return Family(self.tokenizer.backend, self.model.config, start, self.special[EOS])

    def _cues(
        self, saved: SavedConfig, edges: Mapping[Hop, Pretrained], languages: Mapping[str, Language]
    ) -> dict[str, Cue]:
        """An edge keeps the cue that it has learned with."""
        cues = {name: Cue(*cue) for name, cue in saved["cues"].items()}
        several = len({target for _, target in edges}) > 1
        return cues | {
            name_of(hop): self._family(saved["start"]).cue(
                hop, model, languages, several, lambda code: self._add(f"<{code}>")
            )
            for hop, model in edges.items()
            if name_of(hop) not in cues
        }


class Borrowed(Dictionary):
    """A backbone's embeddings as a language's dictionary. It has no weights of its own."""

    def __init__(self, backbone: Backbone, columns: Tensor) -> None:
        nn.Module.__init__(self)
        self.width, self.columns = backbone.width, columns
        vars(self)["backbone"] = backbone  # and not as a part, so that it is stored once
        self.register_buffer("weight", torch.zeros(0), False)  # it follows device and precision

    backbone: Backbone

    def forward(self) -> Tensor:
        return self.rows(torch.arange(len(self.columns)))

    def rows(self, ids: Tensor) -> Tensor:
        vectors = self.backbone.embed(self.columns.to(ids.device)[ids])
        return (vectors / self.backbone.scale).to(self.weight)


def _adapt(model: Any, name: str, rank: int) -> None:
    """Put LoRA (Hu et al. 2022) on every linear map but the output layer."""
    with needing("pretrained"):
        import peft
    config = peft.LoraConfig(r=rank, lora_alpha=2 * rank, target_modules="all-linear")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "fan_in_fan_out")  # which it then sets by itself
        try:
            peft.inject_adapter_in_model(config, model)
        except ValueError as error:
            raise UserError(f"{name} cannot take adapters; remove `lora`. {error}") from None
