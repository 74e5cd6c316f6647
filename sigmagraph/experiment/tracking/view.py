"""The page that MLflow's UI opens on: the latest runs, with charts of their overall metrics."""

import json
from contextlib import suppress

from sigmagraph.experiment.tracking.store import load_mlflow, tracking_uri

VIEW = "overall"
CHARTS = {
    "train/loss": "LINE",
    "valid/score": "LINE",
    **{
        f"{split}/{name}": "BAR"
        for split in ("test", "final_valid")
        for name in ("score", "unseen_score", "edges_fallen_back")
    },
}


def overall_page() -> str:
    """The address, after the host, of that page. It is empty if the store has no run.

    The UI takes no metrics from an address, only the key of a view that is saved as a tag of the
    experiment, as its own Share button does it. So this saves the view.
    """
    with suppress(Exception):  # the server will say what is wrong with a store
        client = load_mlflow().MlflowClient(tracking_uri())
        experiments = [experiment.experiment_id for experiment in client.search_experiments()]
        [latest] = client.search_runs(experiments, max_results=1)
        experiment = latest.info.experiment_id
        client.set_experiment_tag(experiment, f"mlflow.sharedViewState.{VIEW}", _view())
        query = f"workflowType=machine_learning&compareRunsMode=CHART&viewStateShareKey={VIEW}"
        return f"#/experiments/{experiment}/runs?{query}"
    return ""


def _view() -> str:
    """The UI's state as JSON: these charts come first, and it hides those that have no data."""
    chart = {"metricSectionId": VIEW, "deleted": False, "isGenerated": False, "xAxisKey": "step"}
    chart |= {"scaleType": "linear", "lineSmoothness": 0, "runsCountToCompare": 10}
    state = {
        # In its default order the UI folds a sweep's runs away, and their charts with them.
        "orderByKey": "attributes.`created`",
        "searchFilter": "tags.run_folder != ''",  # without the parents, which have no metrics
        "selectedColumns": [*(f"metrics.`{key}`" for key in CHARTS), "tags.`fell_back`"],
        "compareRunSections": [
            {"uuid": VIEW, "name": "Overall", "display": True, "isReordered": True}
        ],
        "compareRunCharts": [
            {"uuid": key, "type": CHARTS[key], "metricKey": key, **chart} for key in CHARTS
        ],
        "isAccordionReordered": True,
        "hideEmptyCharts": True,
    }
    return json.dumps(state)
