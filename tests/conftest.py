import logging
import os
import signal
import subprocess
import sys
from types import SimpleNamespace

import pytest
import torch
from hypothesis import HealthCheck, settings
from toys import CHANGES, cipher_config, cognate_rows, write_graph, write_table

import sigmagraph
from runners.cli import main
from sigmagraph.experiment.tracking.store import ENVIRONMENT

os.environ.update(ENVIRONMENT)
torch.set_num_threads(1)
settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests that share a trained run, or else a file, go to one process, which trains it once."""
    for item in items:
        runs = [name for name in ("trained", "word_list", "unsure") if name in item.fixturenames]
        item.add_marker(pytest.mark.xdist_group(runs[0] if runs else item.path.stem))


def pytest_configure():
    """Under `nohup` or `&` these are ignored, also by the processes that tests send them to."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if hasattr(signal, "SIGHUP"):
        signal.signal(signal.SIGHUP, signal.SIG_DFL)


@pytest.fixture(scope="session", autouse=True)
def store(tmp_path_factory):
    """One real MLflow store for all tests, since making one takes seconds."""
    uri = f"sqlite:///{tmp_path_factory.mktemp('store')}/mlflow.db"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MLFLOW_TRACKING_URI", uri)
        patch.delenv("MLFLOW_EXPERIMENT_NAME", raising=False)
        yield uri


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    logger = logging.getLogger("sigmagraph")
    logger.handlers, logger.propagate = [], True  # a command sets these for itself
    logger.setLevel(logging.INFO)


@pytest.fixture
def config(tmp_path):
    """With few test rows, since scoring them would take longer than its few steps."""
    return cipher_config(tmp_path, exam=10)


@pytest.fixture(scope="session")
def trained(tmp_path_factory, store):
    """The cipher triangle, learned. Its corpora are beside the run folder."""
    folder = tmp_path_factory.mktemp("cipher")
    graph = write_graph(folder, cipher_config(folder))
    steps = "train.steps=1200", "train.validate_every=300", "train.checkpoint_every=600"
    return sigmagraph.train(graph, [*steps, f"out={folder}/run"])


@pytest.fixture(scope="session")
def unsure(tmp_path_factory, store):
    """The same graph from its pairs alone, and so briefly that it still makes mistakes."""
    folder = tmp_path_factory.mktemp("unsure")
    graph = write_graph(folder, cipher_config(folder))
    return sigmagraph.train(graph, ["train.steps=80", "routes=supervised", f"out={folder}/run"])


@pytest.fixture(scope="session")
def word_list(tmp_path_factory, store):
    """Four related languages, learned from the first 200 `cognate_rows`, which have gaps here."""
    folder, rows = tmp_path_factory.mktemp("cognates"), cognate_rows(260)[:200]
    for number, row in enumerate(rows[::2]):
        row[list(row)[number % 4]] = ""
    corpora = {"main": {"table": str(write_table(folder / "words.tsv", rows))}}
    graph = write_graph(folder, {"languages": dict.fromkeys(CHANGES), "corpora": corpora})
    return sigmagraph.train(graph, ["train.steps=300", f"out={folder}/run"])


@pytest.fixture
def command(capsys):
    """Run a command in this process, which spares the seconds that importing torch takes."""

    def run(*arguments):
        capsys.readouterr()
        code = main(list(map(str, arguments)))
        return SimpleNamespace(code=code, **capsys.readouterr()._asdict())

    return run


@pytest.fixture
def process():
    """Run a module in a process of its own."""

    def run(module, *arguments, **options):
        line = [sys.executable, "-m", module, *map(str, arguments)]
        return subprocess.run(line, capture_output=True, encoding="utf-8", **options)

    return run


@pytest.fixture(scope="session")
def tiny_t5(tmp_path_factory):
    """A real T5 with random weights, saved as the hub's are, that spells the cipher's scripts."""
    import tokenizers
    import transformers

    folder = tmp_path_factory.mktemp("t5")
    pieces = ["<pad>", "</s>", "<unk>", *" abcdef123456αβγδεζ"]
    backend = tokenizers.Tokenizer(
        tokenizers.models.BPE(dict(map(reversed, enumerate(pieces))), [], unk_token="<unk>")
    )
    backend.decoder = tokenizers.decoders.Fuse()
    backend.post_processor = tokenizers.processors.TemplateProcessing(
        "$A </s>", special_tokens=[("</s>", 1)]
    )
    special = {"pad_token": "<pad>", "eos_token": "</s>", "unk_token": "<unk>"}
    transformers.PreTrainedTokenizerFast(tokenizer_object=backend, **special).save_pretrained(
        folder
    )
    torch.manual_seed(0)
    shape = {"d_model": 24, "d_kv": 12, "d_ff": 48, "num_layers": 1, "num_heads": 2}
    config = transformers.T5Config(
        vocab_size=len(pieces), decoder_start_token_id=0, dropout_rate=0.0, **shape
    )
    transformers.T5ForConditionalGeneration(config).save_pretrained(folder)
    return folder
