"""The options of a pretrained model, and which edges share one."""

from collections.abc import Mapping
from typing import Self
from urllib.parse import quote

from pydantic import model_validator

from sigmagraph.config.options import Positive
from sigmagraph.graph.paths import Hop, name_of
from sigmagraph.nn.models.base import MODELS, Model


@MODELS.add
class Pretrained(Model):
    """A Hugging Face encoder-decoder or decoder-only model as an edge's model."""

    kind: str = "pretrained"
    name: str = "google-t5/t5-small"  # on the hub, or a folder
    lora: Positive | None = None  # the rank of adapters, which then learn in the model's place
    frozen: bool = False  # take it as it is, and trust it as pairs are trusted
    add_letters: bool = False  # give it tokens for the letters that its tokenizer lacks
    prompt: bool = True  # whether a model without tags is told the direction in words
    prefix: str = ""  # put before every source, in the place of those words
    max_length: Positive = 256  # in the model's tokens, for a language with another tokenizer

    @model_validator(mode="after")
    def _frozen_learns_nothing(self) -> Self:
        if self.frozen and (self.lora or self.add_letters):
            raise ValueError("a frozen model learns nothing, so it takes no lora or add_letters")
        return self

    @property
    def keeps_weights(self) -> bool:
        """Whether the pretrained weights stay as they are."""
        return self.frozen or bool(self.lora)


def owners_of(models: Mapping[Hop, Pretrained], apart: bool) -> dict[Hop, str]:
    """The name of each edge's backbone. Edges share one unless it could not tell them apart."""
    targets: dict[Pretrained, set[str]] = {}
    for hop, model in models.items():
        targets.setdefault(model, set()).add(hop[1])

    def owner(hop: Hop, model: Pretrained) -> str:
        untold = (model.prefix or not model.prompt) and len(targets[model]) > 1
        if apart or untold:
            return name_of(hop)
        marks = {"frozen": model.frozen, f"lora{model.lora}": model.lora, "new": model.add_letters}
        name = quote(model.name, safe="").replace(".", "%2E")  # a module's name has no points
        return "+".join([name, *(m for m in marks if marks[m])])

    return {hop: owner(hop, model) for hop, model in models.items()}
