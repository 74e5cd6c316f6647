"""The `train` block of a graph file."""

import math
from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat

from sigmagraph.config.options import Amount, Count, Options, Positive, Share, count_of
from sigmagraph.config.ramp import Ramp
from sigmagraph.data.batches.noise import Noise

BelowOne = Annotated[float, Field(ge=0, lt=1)]


class TrainOptions(Options):
    """How long and how to train, validate and save."""

    steps: Count = 8_000
    pairs_first: Amount = 0  # of the steps: a run on pairs alone, which each edge can fall back to
    after_pairs: PositiveFloat = 1.0  # scales the learning rate and the weight decay from then on
    refit: Amount = 0  # of the steps: the last, which also train on the held-out rows
    seed: Count = 0
    device: str = "auto"
    threads: Positive | None = None  # on the CPU; by default torch's choice
    precision: Literal["auto", "float32", "bfloat16"] = "auto"  # bfloat16 where CUDA has it

    batch_size: Positive = 32  # rows
    batch_tokens: Positive | None = None  # padded tokens; takes the place of `batch_size`
    # More buckets save padding, but a batch of one length teaches the decoder to end just there.
    buckets: Positive = 2
    longest: Ramp | None = None  # a curriculum: the most tokens in the sources that are drawn
    accumulate: Positive = 1  # batches in a step
    # Steps that begin before an earlier one has updated the weights, so that cores can share them.
    lookahead: Annotated[int, Field(ge=0, le=15)] = 0

    optimizer: Literal["adamw", "muon"] = "adamw"  # Muon leaves embeddings and vectors to AdamW
    learning_rate: PositiveFloat = 3e-3
    pretrained_rate: PositiveFloat | None = None  # for pretrained models, which then have no decay
    warmup: Amount = 0.02
    decay: Literal["linear", "cosine", "inverse_sqrt", "none"] = "linear"
    decay_over: Amount = 0.4  # the last steps, for `linear` and `cosine`
    weight_decay: NonNegativeFloat = 0.3
    label_smoothing: BelowOne = 0.1
    clip_norm: PositiveFloat | None = 1.0
    ema: BelowOne = 0.98  # what the moving average of a weight keeps at each of its updates
    noise: Noise = Noise()  # for denoising routes
    rename: bool | Share = False  # how often what is only copied gets other names
    strays: BelowOne = 0  # of the sources that are read together: those that are unrelated words

    match: bool | None = None  # find pairs in two lists, and cognate sets; by default if needed
    hold_out: BelowOne = 0.1  # of the pairs, where no corpus is for validation
    validate_every: Amount = 0.05
    validate_rows: Positive = 500  # at most, for each direction
    patience: Positive | None = None  # validations without a gain before training stops
    plateau: Positive | None = None  # the same, before a stage winds down
    keep: Literal["best", "last", "average"] = "best"
    average: Positive = 3  # how many of the best weights `keep: average` takes
    log_every: Positive = 50
    checkpoint_every: Amount = 0.05

    rerank: bool = False  # fit rerankers on the validation rows, and save language models
    counts: bool = False  # with `rerank`: count an edge beside each that has pairs
    lookup: bool = False  # save the training pairs, for translation to look them up

    def rate_at(self, step: int, steps: int | None = None) -> float:
        """The learning rate of a step, counted from 0, in a stage of so many steps."""
        steps = steps or self.steps
        warmup = max(1, count_of(self.warmup, steps))
        left = min(1, (steps - step) / max(1, count_of(self.decay_over, steps)))
        decay = {
            "linear": left,
            "cosine": (1 - math.cos(math.pi * left)) / 2,
            "inverse_sqrt": min(1, math.sqrt(warmup / (step + 1))),
            "none": 1,
        }[self.decay]
        return self.learning_rate * min(1, (step + 1) / warmup) * decay
