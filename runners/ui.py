"""Open the MLflow UI on the store that training logs to.

That is runs/mlflow.db in the working folder, or MLFLOW_TRACKING_URI. Only this machine can connect.
"""

import argparse
import os
import socket
import sys

from runners import cli
from sigmagraph import UserError

HOST = "127.0.0.1"


def arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's flags."""
    parser.add_argument("--port", type=int, default=5000, help="default 5000")


def run(args: argparse.Namespace) -> None:
    """Print the address of the overall metrics, and become the server."""
    from sigmagraph.experiment.tracking.sqlite import sqlite_file
    from sigmagraph.experiment.tracking.store import ENVIRONMENT, on_databricks, tracking_uri
    from sigmagraph.experiment.tracking.view import overall_page

    uri = tracking_uri()
    if uri.startswith(("http:", "https:")) or on_databricks(uri):
        raise UserError("MLFLOW_TRACKING_URI names a server, which has its own UI at that address")
    if (file := sqlite_file(uri)) and not file.exists():
        raise UserError(f"{file} does not exist. Train first, or run this where you trained.")
    try:
        socket.create_server((HOST, args.port)).close()
    except (OSError, OverflowError) as error:
        raise UserError(
            f"port {args.port} cannot be used ({error}); choose one with --port"
        ) from None
    address = f"http://{HOST}:{args.port}/{overall_page()}"
    print(f"Starting the MLflow UI at {address} (Ctrl-C stops it)", flush=True)
    # With one worker and no job runner it starts four times sooner, in a sixth of the memory.
    lean = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    environment = {**ENVIRONMENT, **lean, **os.environ, "MLFLOW_BACKEND_STORE_URI": uri}
    server = ["server", "--host", HOST, "--port", str(args.port), "--workers", "1"]
    os.execve(sys.executable, [sys.executable, "-m", "mlflow", *server], environment)


if __name__ == "__main__":
    sys.exit(cli.run("ui"))
