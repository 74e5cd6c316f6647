"""The page that MLflow's UI opens on: the latest runs, with charts of their overall metrics."""

import json
from contextlib import suppress
from typing import Any

from sigmagraph.experiment.tracking.store import load_mlflow, tracking_uri

VIEW = "overall"
CHARTS = {
    "train/loss": "LINE",
    "valid/score": "LINE",
    "test/score": "BAR",
    "final_valid/score": "BAR",
}


def overall_page() -> str:
    """The address, after the host, of that page. It is empty if the store has no run.

    The UI takes no metrics from an address, only the key of a view that is saved as a tag of the
    experiment, as its own Share button does it. So this saves the view.
    """
    with suppress(Exception):  # the server will say what is wrong with a store
        client = load_mlflow().MlflowClient(tracking_uri())
        experiments = [each.experiment_id for each in client.search_experiments()]
        [latest] = client.search_runs(experiments, max_results=1)
        experiment = latest.info.experiment_id
        other = "final_valid/score" if "test/score" in latest.data.metrics else "test/score"
        # A run that is still training has neither score yet.
        unused = other if {"test/score", "final_valid/score"} & {*latest.data.metrics} else ""
        view = _view([key for key in CHARTS if key != unused])
        client.set_experiment_tag(experiment, f"mlflow.sharedViewState.{VIEW}", json.dumps(view))
        query = f"workflowType=machine_learning&compareRunsMode=CHART&viewStateShareKey={VIEW}"
        return f"#/experiments/{experiment}/runs?{query}"
    return ""


def _view(keys: list[str]) -> dict[str, Any]:
    """The UI's state with these metrics as its first charts, and as columns of its table."""
    chart = {"metricSectionId": VIEW, "deleted": False, "isGenerated": False, "xAxisKey": "step"}
    chart |= {"scaleType": "linear", "lineSmoothness": 0, "runsCountToCompare": 10}
    return {
        "selectedColumns": [f"metrics.`{key}`" for key in keys],
        "compareRunSections": [
            {"uuid": VIEW, "name": "Overall", "display": True, "isReordered": True}
        ],
        "compareRunCharts": [
            {"uuid": key, "type": CHARTS[key], "metricKey": key, **chart} for key in keys
        ],
        "isAccordionReordered": True,
    }
