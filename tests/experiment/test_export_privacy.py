"""An exported model holds no rows and no paths, unless it is asked to."""

import random
import re
import shutil
from pathlib import Path
from urllib.parse import quote

import mlflow
import pytest
from toys import cipher_rows, write_table

import sigmagraph
from sigmagraph.data.text.pretrained import _opened
from sigmagraph.runs.folder import RunFolder

ROWS = [{"word": row["latin"], "sound": row["greek"]} for row in cipher_rows(400)]


def graph_of(rows, **keys):
    corpora = {"main": {"table": write_table("private_words.tsv", rows)}}
    return {"languages": {"word": {}, "sound": {}}, "corpora": corpora, "out": "run", **keys}


def downloaded(uri, name):
    """The model's folder, and all that it holds beside sigmagraph's code."""
    folder = Path(mlflow.artifacts.download_artifacts(uri.strip(), dst_path=name))
    files = [file for file in folder.rglob("*") if file.is_file()]
    assert not [file for file in files if "__pycache__" in file.parts]
    held = [file.read_bytes() for file in files if "code" not in file.relative_to(folder).parts]
    params = mlflow.MlflowClient().get_logged_model(uri.strip().removeprefix("models:/")).params
    return folder, b"\n".join([*held, str(params).encode()])


def test_rows_and_language_models_go_only_with_the_data(command, tmp_path, store):
    model = {"kind": "transformer", "width": 16, "layers": 1, "heads": 2}
    graph = graph_of(ROWS, model=model, edges="word -> sound", ensemble=1)
    run = sigmagraph.train(graph, ["train.steps=60", "train.validate_every=1.0"], progress=False)
    assert "language_model" in RunFolder(run.path).info().rerankers["word-sound"]
    words, sounds = zip(*(row.values() for row in ROWS[:40]), strict=True)

    plain = command("export", "run")
    folder, held = downloaded(plain.out, "plain")
    places = [tmp_path, Path(store).parent, Path(sigmagraph.__file__).parent, "/tmp/", "private_w"]
    secrets = [*map(str, places), *(row["sound"] for row in ROWS)]
    assert not [text for text in secrets if len(text) > 3 and text.encode() in held]
    saved = {file.name for file in (folder / "artifacts/run").iterdir()}
    assert saved == {"run.json", "config.json", "languages.json", "model.safetensors"}
    answers = mlflow.pyfunc.load_model(str(folder)).predict(list(words), {"details": True})
    assert not any("looked_up" in answer for answer in answers)
    assert all(0 < answer["probability"] < 1 for answer in answers)
    assert RunFolder(folder / "artifacts/run").info().calibration

    without, whole = re.search(r"(\S+) without the data, and (\S+) with it", plain.err).groups()
    for opened, printed in (run, whole), (sigmagraph.load(folder / "artifacts/run"), without):
        if opened is not run:  # which has learned the held-out rows since
            shutil.copy(run.path / "validated.safetensors", opened.path)
            shutil.copy(run.path / "exams.json", opened.path)
        scores = opened.evaluate("valid")["routes"]["word-sound"]
        assert printed == f"{(scores['sentence_accuracy'] + scores['chrf'] / 100) / 2:.3f}"

    folder, held = downloaded(command("export", "run", "--with-data").out, "whole")
    assert mlflow.pyfunc.load_model(str(folder)).predict([*words, None]) == [*sounds, ""]
    assert str(tmp_path).encode() not in held


def test_a_vocabulary_that_lists_the_words_is_refused_but_one_of_labels_is_not(command):
    rows = [row | {"sound": random.Random(n).choice(["N", "V"])} for n, row in enumerate(ROWS[:60])]
    rows += [row | {"sound": "A"} for row in rows] * 3  # as a lemma stands beside each of its forms
    graph = graph_of(rows, model="tiny", train={"steps": 1, "rerank": False})
    for tokenizer, code in ("word", 2), ("char", 0):
        sigmagraph.train(graph, [f"languages.word.tokenizer={tokenizer}", f"out={tokenizer}"])
        result = command("export", tokenizer)
        assert (result.code, "most word texts are one token" in result.err) == (code, bool(code))


@pytest.mark.slow
def test_the_folder_of_a_pretrained_model_is_not_named(tiny_t5):
    model = {"kind": "pretrained", "name": str(tiny_t5), "lora": 2}
    run = sigmagraph.train(graph_of(ROWS[:40], model=model), ["train.steps=4"], progress=False)
    folder, held = downloaded(sigmagraph.log_model(run.path), "model")
    copy = sigmagraph.load(folder / "artifacts/run")
    tokenizer = _opened(copy.network.languages["word"].tokenizer.learned)
    for name in str(tiny_t5.parent), quote(str(tiny_t5.parent), safe=""):
        assert name.encode() not in held and name not in str(tokenizer.backend.init_kwargs)
    asked = ["abc", "fed"], ["αβ", "γ"], "word", "sound"
    assert copy.score(*asked) == run.score(*asked)
