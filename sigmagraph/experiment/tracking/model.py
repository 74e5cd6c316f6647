"""The pyfunc model. MLflow stores this file with the run and executes it, so nothing is pickled."""

from typing import Any

from mlflow.exceptions import MlflowException
from mlflow.models import set_model
from mlflow.pyfunc.model import PythonModel, PythonModelContext

import sigmagraph


class Translating(PythonModel):
    """A run behind MLflow's `predict`."""

    _skip_type_hint_validation = True  # the input is a list, an array or a table's one column

    def load_context(self, context: PythonModelContext) -> None:
        trust_code = context.model_config["trust_code"]
        self.run = sigmagraph.load(context.artifacts["run"], trust_code=trust_code)

    def predict(self, context: Any, model_input: Any, params: Any = None) -> Any:
        lines = model_input.iloc[:, 0] if hasattr(model_input, "iloc") else model_input
        # With several sources, as "a b" or "a+b", each line has a cell for each, between tabs.
        source, target = params["source"].replace("+", " ").split(), params["target"]
        via, beam, vote = params["via"].split() or None, int(params["beam"]), bool(params["vote"])
        try:
            return self.run.translate(map(str, lines), source, target, via, beam=beam, vote=vote)
        except sigmagraph.UserError as error:
            raise MlflowException.invalid_parameter_value(str(error)) from None


set_model(Translating())
