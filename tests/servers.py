"""Real servers on loopback, and what MLflow holds."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.request import urlopen

from mlflow import MlflowClient


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


@contextmanager
def serving(port, module, *arguments):
    """A module run as a server, once it answers. It leads a process group of its own."""
    environment = os.environ | {
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
    }
    line = [sys.executable, "-m", module, *arguments]
    server = subprocess.Popen(line, env=environment, start_new_session=True)
    try:
        for _ in range(400):
            assert server.poll() is None
            with suppress(OSError), urlopen(f"http://127.0.0.1:{port}/health", timeout=60):
                break
            time.sleep(0.5)
        yield server
    finally:
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()


def logged(uri, folder):
    """A client, and the one run of this folder."""
    client = MlflowClient(uri)
    runs = client.search_runs([each.experiment_id for each in client.search_experiments()])
    names = str(Path(folder).absolute()), Path(folder).name  # a server is told no path
    [run] = [run for run in runs if run.data.tags.get("run_folder") in names]
    return client, run
