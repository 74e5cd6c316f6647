PYTHON ?= python3
BIN := .venv/bin
BASE := .venv/.base
READY := .venv/.ready
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt
PYTEST := $(BIN)/pytest --numprocesses logical --maxprocesses 4 --dist loadgroup

# On Linux, PyPI's torch brings gigabytes of CUDA, so a machine without a GPU gets the CPU build.
ifeq ($(shell uname -s)$(shell command -v nvidia-smi),Linux)
TORCH_INDEX ?= https://download.pytorch.org/whl/cpu
endif

.PHONY: demo test test-slow gpu lint lock

demo: $(BASE)
	$(BIN)/python -m runners.train graphs/rosetta_three.yaml

test: $(READY)
	$(PYTEST)

test-slow: $(READY)
	$(PYTEST) -m slow

# The CUDA tests, and then the demo's time. Without a GPU this fails, where pytest would only skip.
gpu: $(READY)
	$(BIN)/python -c "import sys, torch; sys.exit(not torch.cuda.is_available() and 'torch finds no GPU')"
	$(BIN)/pytest -m gpu
	$(BIN)/python -m runners.bench flagship

lint: $(READY)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BASE): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) --no-deps --retries 1 $(addprefix --extra-index-url=,$(TORCH_INDEX)) torch
	$(INSTALL) --editable .
	touch $@

$(READY): $(BASE)
	$(INSTALL) --editable '.[dev]'
	touch $@

# Pin what is installed now, for every platform: so without a local version such as +cpu, and
# without DGL, whose last release that works is not the same on Windows.
lock:
	$(BIN)/pip freeze --exclude-editable --exclude dgl | sed 's/+cpu$$//' > constraints.txt
