"""The public names for adding parts from outside the package. docs/extending.md shows how."""

from sigmagraph.data.sources import SOURCES, Source
from sigmagraph.data.text.subwords import BytePairs, Unigram
from sigmagraph.data.text.tokenizers import TOKENIZERS, Characters, Pattern, Tokenizer, Words
from sigmagraph.decoding.sampling import greedy, sample
from sigmagraph.edges.base import Edge, Relaxation
from sigmagraph.edges.counts.edge import Counts
from sigmagraph.edges.structured.autoencoder import Autoencoder
from sigmagraph.edges.structured.base import (
    Generative,
    GenerativeEdge,
    Site,
    Structured,
)
from sigmagraph.edges.structured.bottom_up import Pyramid, ShiftReduce
from sigmagraph.edges.structured.composer import Recursive
from sigmagraph.edges.structured.executor import Executor
from sigmagraph.edges.structured.hmm import Hmm
from sigmagraph.edges.structured.pcfg import Pcfg
from sigmagraph.edges.structured.top_down import Chart, ChartParser, Distances
from sigmagraph.estimators.attention import Attention
from sigmagraph.estimators.back_translation import BackTranslation
from sigmagraph.estimators.base import ESTIMATORS, Estimator, Lesson
from sigmagraph.estimators.exact import Em, Exact
from sigmagraph.estimators.gradient import Relaxed, Replay, StraightThrough
from sigmagraph.estimators.marginal import Marginal
from sigmagraph.estimators.reinforce import Ppo, Reinforce
from sigmagraph.estimators.self_training import SelfTraining
from sigmagraph.estimators.sparse import SparseMap
from sigmagraph.nn.bottlenecks import (
    BOTTLENECKS,
    Bottleneck,
    Entmax,
    Gumbel,
    Softmax,
    Sparsemax,
    VectorQuantizer,
)
from sigmagraph.nn.models.aligner import Aligner
from sigmagraph.nn.models.base import MODELS, Architecture, Decoder, Encoder
from sigmagraph.nn.models.decoder_only import DecoderOnly
from sigmagraph.nn.models.gru import Gru
from sigmagraph.nn.models.monotonic import Monotonic
from sigmagraph.nn.models.one_step import OneStep
from sigmagraph.nn.models.transformer import Transformer
from sigmagraph.nn.symbols import Symbols, straight_through
from sigmagraph.planning.schedules import (
    SCHEDULES,
    InOrder,
    Joint,
    Schedule,
    Scheduler,
    SupervisedFirst,
    UnsupervisedFirst,
)

__all__ = [
    "BOTTLENECKS",
    "ESTIMATORS",
    "MODELS",
    "SCHEDULES",
    "SOURCES",
    "TOKENIZERS",
    "Aligner",
    "Architecture",
    "Attention",
    "Autoencoder",
    "BackTranslation",
    "Bottleneck",
    "BytePairs",
    "Characters",
    "Chart",
    "ChartParser",
    "Counts",
    "Decoder",
    "DecoderOnly",
    "Distances",
    "Edge",
    "Em",
    "Encoder",
    "Entmax",
    "Estimator",
    "Exact",
    "Executor",
    "Generative",
    "GenerativeEdge",
    "Gru",
    "Gumbel",
    "Hmm",
    "InOrder",
    "Joint",
    "Lesson",
    "Marginal",
    "Monotonic",
    "OneStep",
    "Pattern",
    "Pcfg",
    "Ppo",
    "Pyramid",
    "Recursive",
    "Reinforce",
    "Relaxation",
    "Relaxed",
    "Replay",
    "Schedule",
    "Scheduler",
    "SelfTraining",
    "ShiftReduce",
    "Site",
    "Softmax",
    "Source",
    "SparseMap",
    "Sparsemax",
    "StraightThrough",
    "Structured",
    "SupervisedFirst",
    "Symbols",
    "Tokenizer",
    "Transformer",
    "Unigram",
    "UnsupervisedFirst",
    "VectorQuantizer",
    "Words",
    "greedy",
    "sample",
    "straight_through",
]
