"""MLflow: its store, logging a run to it, and exporting a run as a served model."""
