"""yoyodyne and JoeyNMT, each with the settings of an example that its makers ship.

They pin packages that we cannot, so each is run by the Python of an environment of its own. Both
read `train.source`, `train.target`, `valid.source` and `valid.target` in their folder.
"""

import json
import re
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path

from sigmagraph.data.io.lines import read_lines

Curve = list[tuple[float, float]]
"""For each validation: the seconds since the command began, and the score."""


def yoyodyne(python: Path, folder: Path) -> Curve:
    """Its `context_hard_attention_lstm` example, a kind that it recommends for monotonic tasks.

    The rest is its `trainer` example, but in single precision, which is faster on a CPU.
    """
    for split in "train", "valid":
        sides = (read_lines(folder / f"{split}.{side}") for side in ("source", "target"))
        rows = "".join(f"{word}\t{phones}\n" for word, phones in zip(*sides, strict=True))
        (folder / f"{split}.tsv").write_text(rows, "utf-8")

    def part(name: str, **arguments: object) -> dict[str, object]:
        return {"class_path": name, "init_args": arguments}

    encoder = "yoyodyne.models.modules.LSTMEncoder"
    stopping = part("lightning.pytorch.callbacks.EarlyStopping", monitor="val_loss", patience=10)
    config = {
        "seed_everything": 0,
        "model": part(
            "yoyodyne.models.HardAttentionLSTMModel",
            source_encoder=part(encoder, dropout=0.3, embedding_size=200, hidden_size=400),
            attention_context=1,
            enforce_monotonic=True,
            decoder_dropout=0.3,
            decoder_hidden_size=400,
            embedding_size=200,
            optimizer=part("torch.optim.Adam", lr=0.001),
        ),
        "trainer": {"gradient_clip_val": 3, "max_epochs": 100, "callbacks": [stopping]},
        "data": {"model_dir": "model", "train": "train.tsv", "val": "valid.tsv"}
        | {"target_sep": " "},
        "checkpoint": {"monitor": "val_accuracy", "mode": "max", "verbose": True},
    }
    (folder / "config.yaml").write_text(json.dumps(config))
    command = python.with_name("yoyodyne"), "fit", "--config=config.yaml"
    quiet = "--trainer.enable_progress_bar=false"
    return _watch([*command, quiet], folder, r"'val_accuracy' reached ([\d.]+)")


def joeynmt(python: Path, folder: Path) -> Curve:
    """Its `transformer_small` example, with subwords and 100 epochs, and no limit on tokens."""
    learn = "import sentencepiece; sentencepiece.SentencePieceTrainer.train("
    learn += "input='train.source,train.target', model_prefix='pieces', model_type='bpe', "
    learn += "vocab_size=2000, character_coverage=1.0)"
    subprocess.run([python, "-c", learn], cwd=folder, check=True, capture_output=True)
    pieces = {"level": "bpe", "lowercase": False, "tokenizer_type": "sentencepiece"}
    pieces |= {"tokenizer_cfg": {"model_file": "pieces.model"}}
    half = {"type": "transformer", "num_layers": 3, "num_heads": 4, "hidden_size": 64}
    half |= {"ff_size": 128, "dropout": 0.1, "layer_norm": "pre"}
    half |= {"embeddings": {"embedding_dim": 64, "scale": True}}
    config = {
        "name": "peer",
        "joeynmt_version": "2.3.0",
        "model_dir": "model",
        "use_cuda": False,
        "data": {"train": "train", "dev": "valid", "dataset_type": "plain"}
        | {"src": {"lang": "source", **pieces}, "trg": {"lang": "target", **pieces}},
        "testing": {"eval_metrics": ["chrf"], "max_output_length": 60, "batch_size": 64}
        | {"batch_type": "sentence"},
        "training": {"optimizer": "adam", "adam_betas": [0.9, 0.98], "scheduling": "noam"}
        | {"learning_rate_factor": 0.5, "learning_rate_warmup": 1000, "learning_rate_min": 0.0}
        | {"batch_size": 250, "batch_type": "token", "epochs": 100, "overwrite": True}
        | {"validation_freq": 1000, "early_stopping_metric": "chrf"},
        "model": {"initializer": "xavier_uniform", "embed_initializer": "xavier_uniform"}
        | {"tied_softmax": True, "encoder": half, "decoder": half},
    }
    (folder / "config.yaml").write_text(json.dumps(config))
    command = python, "-m", "joeynmt", "train", "config.yaml", "--skip-test"
    rounded = _watch(command, folder, r"Evaluation result \(greedy\).*chrf: +([\d.]+)")
    exact = re.findall(r"chrf: ([\d.]+)", (folder / "model" / "validations.txt").read_text())
    return [(at, 100 * float(chrf)) for (at, _), chrf in zip(rounded, exact, strict=True)]


def _watch(command: Sequence[object], folder: Path, score: str) -> Curve:
    """Run a command, and note when each score appears in what it prints."""
    began, curve = time.monotonic(), []
    with (
        (folder / "output.txt").open("w", buffering=1, encoding="utf-8") as output,
        subprocess.Popen(
            list(map(str, command)),
            cwd=folder,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
        ) as process,
    ):
        for line in process.stdout or ():
            output.write(line)
            if matched := re.search(score, line):
                curve.append((time.monotonic() - began, float(matched[1])))
    if process.returncode or not curve:
        raise SystemExit(f"the peer failed; see {folder / 'output.txt'}")
    return curve
