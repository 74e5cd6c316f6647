"""Runs that someone else saved."""

import json
import shutil
import sys
from pathlib import Path

import pytest

import sigmagraph
from sigmagraph import UserError


def test_a_run_holds_only_json_text_images_and_safetensors(trained):
    kinds = {each.suffix for each in trained.path.rglob("[!.]*") if each.is_file()}
    assert kinds == {".json", ".jsonl", ".txt", ".png", ".safetensors"}


def test_a_later_format_is_refused(trained):
    file = shutil.copytree(trained.path, Path("copy")) / "run.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"format_version": 99}))
    with pytest.raises(UserError, match="version 99"):
        sigmagraph.load("copy")


@pytest.mark.parametrize(
    "name", ["languages.json", "model.safetensors", "metrics.jsonl", "inspect.html"]
)
def test_a_link_out_of_the_run_is_not_followed(trained, command, name):
    file = shutil.copytree(trained.path, Path("copy")) / name
    file.touch()
    file.symlink_to(file.rename("outside").absolute())
    result = command("inspect", "copy")
    reason = "is left as it is" if name == "inspect.html" else "leads out of the run"
    assert (result.code, reason in result.err) == (2, True)


def test_what_a_config_names_is_not_imported_read_or_resolved(trained, monkeypatch):
    Path("planted.py").write_text("def call(text): return text")
    monkeypatch.syspath_prepend(Path.cwd())
    file = shutil.copytree(trained.path, Path("copy")) / "config.json"
    config = json.loads(file.read_text())
    config["edges"]["latin -> greek"] = {"function": "planted.call"}
    config["languages"]["latin"]["tokenizer"] = {"kind": "huggingface", "file": "${oc.env:UNSET}"}
    file.write_text(json.dumps(config))
    assert sigmagraph.load("copy").translate(["cafe"], "latin", "digits") == ["3 1 6 5"]
    file.write_text(json.dumps(config | {"model": {"_target_": "planted.call"}}))
    with pytest.raises(UserError, match="_target_"):
        sigmagraph.load("copy")
    assert "planted" not in sys.modules
