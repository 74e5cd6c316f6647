"""The public names for adding parts from outside the package. docs/extending.md shows how."""

from sigmagraph.data.sources import SOURCES, Source
from sigmagraph.data.text.tokenizers import TOKENIZERS, Tokenizer
from sigmagraph.edges.base import Edge
from sigmagraph.estimators.base import ESTIMATORS, Estimator, Lesson
from sigmagraph.nn.bottlenecks import BOTTLENECKS, Bottleneck, Softmax
from sigmagraph.nn.models.base import MODELS, Architecture, Decoder, Encoder
from sigmagraph.nn.symbols import Symbols
from sigmagraph.training.schedules import SCHEDULES, Schedule, Scheduler

__all__ = [
    "BOTTLENECKS",
    "ESTIMATORS",
    "MODELS",
    "SCHEDULES",
    "SOURCES",
    "TOKENIZERS",
    "Architecture",
    "Bottleneck",
    "Decoder",
    "Edge",
    "Encoder",
    "Estimator",
    "Lesson",
    "Schedule",
    "Scheduler",
    "Softmax",
    "Source",
    "Symbols",
    "Tokenizer",
]
