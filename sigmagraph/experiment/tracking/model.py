"""The pyfunc model. MLflow stores this file with the run and executes it, so nothing is pickled."""

from typing import Any

from mlflow.exceptions import MlflowException
from mlflow.models import set_model
from mlflow.pyfunc.model import PythonModel, PythonModelContext

import sigmagraph
from sigmagraph.config.options import checked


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
        via, vote = params["via"].split() or None, bool(params["vote"])
        try:
            decoding = checked(sigmagraph.Decoding, {"beam": int(params["beam"])})
            beams = self.run.search(
                map(_text, lines), source, target, via, decoding=decoding, vote=vote, warn=False
            )
        except sigmagraph.UserError as error:
            raise MlflowException.invalid_parameter_value(str(error)) from None
        if params["details"]:
            return [
                best.record() | {"alternatives": [other.record() for other in others]}
                for best, *others in beams
            ]
        # A bare text has no room for a flag, and the server's log does not reach the client.
        unknown = {
            n: beam[0].flags.unknown for n, beam in enumerate(beams, 1) if beam[0].flags.unknown
        }
        if unknown:
            named = "; ".join(f"line {n}: {[*unknown[n][:5]]}" for n in [*unknown][:20])
            raise MlflowException.invalid_parameter_value(
                f"{len(unknown):,} of {len(beams):,} lines have tokens that the model does not "
                f"know ({named}). Set the param `details` to true, which translates every line "
                "and gives its flags."
            )
        return [beam[0].text for beam in beams]


def _text(cell: Any) -> str:
    """MLflow gives a missing value as None or NaN."""
    return "" if cell is None or cell != cell else str(cell)


set_model(Translating())
