#!/usr/bin/env bash
# Installs the committed project from a wheel and from a git URL, and uses it outside the checkout.
set -euo pipefail
project=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
unset PYTHONPATH MLFLOW_TRACKING_URI

"${PYTHON:-python3}" -m venv env
export PATH="$scratch/env/bin:$PATH"
pip wheel --quiet --no-deps --wheel-dir wheels "$project"

for package in wheels/*.whl "git+file://$project"; do
    echo "== $package"
    pip install --quiet --constraint "$project/constraints.txt" "$package"
    sigmagraph train rosetta_three train.steps=60 out=by-name
    python -m runners.train graphs/rosetta_three.yaml train.steps=60 model=tiny out=by-path
    for run in by-name by-path; do
        echo forty-two | sigmagraph translate $run --from english --to digits | grep -Ex '[0-9]+'
    done
    sigmagraph inspect by-name
    python -c 'import benchmarks.speed.whole'  # what `sigmagraph bench` runs
    # Without its C source the kernel would fall back to plain torch.
    python -c 'import importlib.resources as r; (r.files("sigmagraph.nn.kernel") / "stepwise.c").read_bytes()'
    pip uninstall --quiet --yes sigmagraph
    rm -r by-name by-path
done
echo "both installations work"
