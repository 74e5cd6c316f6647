"""The `sigmagraph` command, and what all commands share: parsing, logging and exit codes."""

import argparse
import atexit
import errno
import gc
import json
import logging
import os
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sigmagraph import Failure, UserError

if TYPE_CHECKING:
    from sigmagraph import Decoding, Run
    from sigmagraph.runs.reading import OpenSheet

COMMANDS = (
    "init",
    "train",
    "translate",
    "fill",
    "cognates",
    "evaluate",
    "advise",
    "ablate",
    "compare",
    "inspect",
    "ui",
    "export",
    "bench",
)
INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command that the first argument names, and give its exit code."""
    argv = sys.argv[1:] if argv is None else argv
    if argv and argv[0] in COMMANDS:
        return run(argv[0], argv[1:], f"sigmagraph {argv[0]}")
    parser = argparse.ArgumentParser(
        "sigmagraph", description="Learn to translate from few pairs and much unpaired text."
    )
    parser.add_argument("--version", action="version", version=version("sigmagraph"))
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name in COMMANDS:
        commands.add_parser(name, help=str(import_module(f"runners.{name}").__doc__).split("\n")[0])
    parser.parse_args(argv)
    return 2


def run(name: str, argv: Sequence[str] | None = None, program: str | None = None) -> int:
    # Torch's import leaves so many objects that collecting them again and again takes a second.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    command = import_module(f"runners.{name}")
    parser = argparse.ArgumentParser(
        program or f"python -m runners.{name}",
        description=command.__doc__,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,  # an abbreviation would break when a flag is added
    )
    parser.set_defaults(program=parser.prog.removesuffix(name))
    command.arguments(parser)
    arguments = parser.parse_intermixed_args(argv)
    with ExitStack() as arguments.until_the_end:
        return exit_code(lambda: command.run(arguments))


def exit_code(work: Callable[[], object]) -> int:
    """Do some work, and turn its errors into a message and an exit code."""
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    logger = logging.getLogger("sigmagraph")
    logger.handlers, logger.propagate = [_Notes()], False
    logger.setLevel(logging.INFO)
    try:
        work()
        sys.stdout.flush()  # at exit, its failure could not be put in words
    except (UserError, Failure) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2 if isinstance(error, UserError) else 1
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:  # as in `translate | head`
        _end_output()
        return 141
    except OSError as error:
        print(f"error: {_worded(error)}", file=sys.stderr)
        _end_output()
        return 1
    return 0


def _worded(error: OSError) -> str:
    """The file and the reason. A full file without a name is the output or a temporary one."""
    if error.filename or error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return ": ".join(filter(None, [str(error.filename or ""), error.strerror or str(error)]))
    return f"{error.strerror}. Make room for the output, and in the temporary folder (TMPDIR)."


def _end_output() -> None:
    """Drop what standard output cannot take, or the flush at exit would fail again."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def print_json(value: object) -> None:
    """One line of JSON."""
    print(json.dumps(value, ensure_ascii=False), flush=True)


def run_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the arguments that open a run."""
    parser.add_argument("run", help="a run folder")
    parser.add_argument("--device", default="auto", help="cpu, cuda, cuda:1, ...")
    parser.add_argument(
        "--trust-code",
        action="store_true",
        help="import the run's plug-ins, and its edges that are functions",
    )


def force_argument(parser: argparse.ArgumentParser) -> None:
    """Add the flag of every command that writes a file."""
    parser.add_argument(
        "--force",
        action="store_true",
        help="replace a file that this command did not write, or that has changed since",
    )


def open_run(args: argparse.Namespace) -> "Run":
    """The run that those arguments name. A narrow one shares out whole batches, as in training."""
    import torch

    import sigmagraph
    from sigmagraph.inference.threads import batch_threads
    from sigmagraph.runs.folder import RunFolder

    trained = sigmagraph.load(args.run, args.device, trust_code=args.trust_code)
    if RunFolder(trained.path).spec().is_narrow:
        args.until_the_end.enter_context(batch_threads(torch.get_num_threads()))
        torch.set_num_threads(1)
    return trained


def open_table(args: argparse.Namespace) -> "OpenSheet":
    """The table that the arguments name, read as the run read its own."""
    from sigmagraph.config.imports import import_plugins
    from sigmagraph.config.overrides import Override
    from sigmagraph.runs.folder import RunFolder
    from sigmagraph.runs.reading import open_sheet

    block: dict[str, Any] = {"table": args.table}
    for text in args.corpus:
        Override.parse(text).apply(block)
    if "missing" in block:
        raise UserError("name the cells to fill with --missing MARK")
    (folder := RunFolder(Path(args.run).expanduser())).info()
    if args.trust_code:
        import_plugins(folder.plugins())
    return open_sheet(block, folder)


def search_arguments(parser: argparse.ArgumentParser) -> "argparse._ArgumentGroup":
    """Add the flags of beam search."""
    group = parser.add_argument_group("search")
    group.add_argument("--beam", type=int, metavar="N", help="hypotheses kept (default 1)")
    group.add_argument(
        "--length-penalty", type=float, metavar="A", help="rank by log p / length^A (default 1)"
    )
    group.add_argument("--batch-size", type=int, metavar="N", help="changes only the speed")
    for name, meaning in ("rerank", "do not rerank"), ("lookup", "do not look up training pairs"):
        group.add_argument(f"--no-{name}", dest=name, action="store_false", help=meaning)
    return group


def decoding(args: argparse.Namespace) -> "Decoding":
    """The search that the flags ask for."""
    from sigmagraph import Decoding
    from sigmagraph.config.options import checked

    given = {name: getattr(args, name, None) for name in Decoding.model_fields}
    return checked(Decoding, {name: value for name, value in given.items() if value is not None})


class _Notes(logging.Handler):
    """Writes to standard error as it is now, since a progress bar stands in for it."""

    def __init__(self) -> None:
        super().__init__()
        self._warned: set[str] = set()  # a file that is read twice is warned of once

    def emit(self, record: logging.LogRecord) -> None:
        if label := "warning: " if record.levelno >= logging.WARNING else "":
            if record.getMessage() in self._warned:
                return
            self._warned.add(record.getMessage())
        with suppress(OSError):  # a closed terminal must not keep a run from being saved
            print(label + record.getMessage(), file=sys.stderr)
