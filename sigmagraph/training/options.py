"""The `train` block of a graph file."""

import math
from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, PositiveFloat

from sigmagraph.config.options import Amount, Count, Options, Positive, count_of
from sigmagraph.data.noise import Noise

BelowOne = Annotated[float, Field(ge=0, lt=1)]


class TrainOptions(Options):
    """How long and how to train, validate and save."""

    steps: Count = 8_000
    seed: Count = 0
    device: str = "auto"
    threads: Positive | None = None  # on the CPU; by default torch's choice
    precision: Literal["auto", "float32", "bfloat16"] = "auto"  # bfloat16 where CUDA has it

    batch_size: Positive = 32  # rows
    batch_tokens: Positive | None = None  # padded tokens; takes the place of `batch_size`
    # More buckets save padding, but a batch of one length teaches the decoder to end just there.
    buckets: Positive = 2
    accumulate: Positive = 1  # batches in a step

    learning_rate: PositiveFloat = 3e-3
    warmup: Amount = 0.02
    decay: Literal["linear", "cosine", "inverse_sqrt", "none"] = "linear"
    decay_over: Amount = 0.4  # the last steps, for `linear` and `cosine`
    weight_decay: NonNegativeFloat = 0.3
    label_smoothing: BelowOne = 0.1
    clip_norm: PositiveFloat | None = 1.0
    ema: BelowOne = 0.98  # what the moving average of a weight keeps at each of its updates
    noise: Noise = Noise()  # for denoising routes

    hold_out: BelowOne = 0.1  # of the pairs, where no corpus is for validation
    validate_every: Amount = 0.05
    validate_rows: Positive = 500  # at most, for each direction
    patience: Positive | None = None  # validations without a gain before training stops
    keep: Literal["best", "last", "average"] = "best"
    average: Positive = 3  # how many of the best weights `keep: average` takes
    log_every: Positive = 50
    checkpoint_every: Amount = 0.05

    def rate_at(self, step: int) -> float:
        """The learning rate of a step, counted from 0."""
        warmup = max(1, count_of(self.warmup, self.steps))
        left = min(1, (self.steps - step) / max(1, count_of(self.decay_over, self.steps)))
        decay = {
            "linear": left,
            "cosine": (1 - math.cos(math.pi * left)) / 2,
            "inverse_sqrt": min(1, math.sqrt(warmup / (step + 1))),
            "none": 1,
        }[self.decay]
        return self.learning_rate * min(1, (step + 1) / warmup) * decay
