"""Log a run to MLflow as a pyfunc model, and print the URI that `mlflow models serve` takes."""

import argparse
import sys

from runners import cli


def arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("run", help="a run folder")
    parser.add_argument(
        "--trust-code",
        action="store_true",
        help="let the model carry and import its plug-ins, and its edges that are functions",
    )
    parser.add_argument(
        "--with-data",
        action="store_true",
        help="add the training pairs and the language models, from which anyone can list the rows",
    )


def run(args: argparse.Namespace) -> None:
    import sigmagraph
    from sigmagraph.experiment.tracking.store import DEFAULT_STORE

    uri = sigmagraph.log_model(args.run, trust_code=args.trust_code, with_data=args.with_data)
    print(uri, flush=True)
    store = f"sqlite:///{DEFAULT_STORE.as_posix()}"
    print(
        f"To serve it, with MLFLOW_TRACKING_URI set (by default to {store}):\n"
        f"  mlflow models serve --model-uri {uri} --env-manager local",
        file=sys.stderr,
    )


if __name__ == "__main__":
    sys.exit(cli.run("export"))
