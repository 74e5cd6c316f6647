"""What an exported model needs in a fresh environment: code that it carries, and requirements."""

import re
import sys
from importlib import import_module, metadata
from importlib.util import find_spec
from pathlib import Path

from sigmagraph.config import built_in
from sigmagraph.runs.folder import RunFolder

OWN = "sigmagraph"  # never required by name: no index has it, so anyone could put it there
PRETRAINED = ["transformers", "peft", "sentencepiece"]


def needs_of(folder: RunFolder, trust_code: bool) -> tuple[list[str], list[str]]:
    """The paths of modules and packages to carry, and the pinned requirements, of an opened run."""
    declared = [line for line in metadata.requires(OWN) or [] if "extra ==" not in line]
    required = [re.split(r"[^\w.-]", line)[0] for line in declared]
    required += filter(find_spec, PRETRAINED) if folder.has("pretrained.json") else ()
    code: list[str] = []
    providers = metadata.packages_distributions()
    modules = _users_modules(folder) if trust_code else []
    ours = built_in.modules().keys() & modules
    code += built_in.__path__ if ours else []
    for name in dict.fromkeys([OWN, *(m.partition(".")[0] for m in modules if m not in ours)]):
        if published := list(filter(_from_an_index, providers.get(name, []))):
            required += published
        elif name not in sys.stdlib_module_names:
            module = import_module(name)
            code += getattr(module, "__path__", [module.__file__])
    # A local version such as +cpu is in no index.
    return code, sorted({f"{name}=={metadata.version(name).split('+')[0]}" for name in required})


def _users_modules(folder: RunFolder) -> list[str]:
    """The modules of the run's plug-ins, and of its edges that are functions."""
    functions = [edge.function for edge in folder.spec().edges.values() if edge.function]
    plugins = [Path(plugin).name for plugin in folder.plugins()]
    return plugins + [function.rpartition(".")[0] for function in functions]


def _from_an_index(name: str) -> bool:
    """Installers record the address of whatever they take from elsewhere (PEP 610)."""
    return name != OWN and not metadata.distribution(name).read_text("direct_url.json")
