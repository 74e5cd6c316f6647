"""The names that users may rely on: functions with their arguments, keys and flags."""

import argparse
import inspect
from importlib import import_module

import sigmagraph
from runners.cli import COMMANDS
from sigmagraph import parts

MEMBERS = {  # those that the manual names
    "Run": "__init__ route translate search score evaluate to_dgl",
    "Bottleneck": "logits noise scores loss surrogate",
    "Architecture": "encoder decoder",
    "Encoder": "forward",
    "Decoder": "begin forward",
    "Estimator": "across merit refusal memory",
    "Edge": "generate search score chance loss",
    "Symbols": "of rows select repeat",
    "Schedule": "start",
    "Scheduler": "shares",
    "Tokenizer": "split join fit",
    "Source": "columns rows",
}


def public_surface():
    found = {}
    for module in sigmagraph, parts:
        for name in module.__all__:
            value = getattr(module, name)
            found[name] = list(
                getattr(value, "model_fields", getattr(value, "__dataclass_fields__", []))
            )
            functions = {name: value} if inspect.isfunction(value) else {}
            functions |= {f"{name}.{m}": getattr(value, m) for m in MEMBERS.get(name, "").split()}
            found |= {f"{n}()": list(inspect.signature(f).parameters) for n, f in functions.items()}
            for kind, part in getattr(value, "_parts", {}).items():
                if part.__module__.startswith("sigmagraph"):
                    found[f"{name}[{kind}]"] = list(part.model_fields)
    for command in COMMANDS:
        import_module(f"runners.{command}").arguments(parser := argparse.ArgumentParser())
        found[f"sigmagraph {command}"] = sorted(parser._option_string_actions)
    return found
