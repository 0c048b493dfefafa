"""The ``cbr`` command. Each subcommand is a module with ``add_arguments(parser)`` and ``run(arguments)``."""

import argparse
import atexit
import gc
import io
import logging
import re
import sys
from collections.abc import Sequence
from importlib import import_module

from cbr_fast.errors import InputError

COMMANDS = {
    "demo": "train, detect and evaluate on a small synthetic data set",
    "extract": "turn videos into features",
    "check": "summarise a data set and name its problems",
    "train": "train a detector",
    "crossval": "train and score on several folds, to see how far the figures vary",
    "detect": "find actions in features or videos",
    "evaluate": "score results against annotations",
    "report": "write an HTML page of timelines, curves and errors",
    "info": "say what was built, or what a model holds",
}
_OUT_OF_MEMORY = re.compile("allocate memory|out of memory|bad_alloc")
# The library names its arguments, as in `rate`, `layout="TD"` or `overwrite=True`.
_ARGUMENT = re.compile(
    "`(annotations|columns|format|fps|layout|overwrite|proposals|rate|stride|subset|time_unit|videos|window)"
    r'(?:=True|="?([\w.+-]+)"?)?`'
)


class _Notes(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return _with_flags(record.getMessage())


def main(argv: Sequence[str] | None = None) -> int:
    if argv is None:
        # The process is ours. Searching torch's objects for garbage, as they load and at exit, takes 0.5 s.
        gc.set_threshold(200_000)
        atexit.register(gc.freeze)
    logger, notes = logging.getLogger("cbr_fast"), logging.StreamHandler()
    notes.setFormatter(_Notes())
    logger.addHandler(notes)
    logger.setLevel(logging.INFO)
    if isinstance(sys.stdout, io.TextIOWrapper):  # a label must not crash a terminal that lacks its letters
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        arguments = _parse(sys.argv[1:] if argv is None else argv)
        arguments.run(arguments)
    except BrokenPipeError:  # as in `cbr detect ... | head`
        return 141
    except KeyboardInterrupt:
        return 130
    except (InputError, OSError) as error:
        return _fail(str(error))
    except (MemoryError, RuntimeError) as error:
        # Torch's allocators, for the CPU and for CUDA, raise plain runtime errors.
        if not isinstance(error, MemoryError) and not _OUT_OF_MEMORY.search(str(error)):
            raise
        return _fail(
            "There is not enough memory. If you raised batch_size, batch_units, stem_width, hidden or "
            "--batch-size, lower it. Otherwise free some memory, or use another --device."
        )
    finally:
        logger.removeHandler(notes)
    return 0


def _parse(argv: Sequence[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="cbr", description="Find actions in long videos.")
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        subparser = subparsers.add_parser(name, help=summary, description=f"cbr {name}: {summary}.")
        if name in argv[:1]:  # importing the others would load torch for commands that do not need it
            command = import_module(f"cbr_fast.cli.{name}")
            command.add_arguments(subparser)
            subparser.set_defaults(run=command.run)
    return parser.parse_args(_one_annotations_each(argv))


def _one_annotations_each(argv: Sequence[str]) -> list[str]:
    """Ahead of a command's other files, --annotations takes one file, so that it cannot swallow them."""
    words = list(argv)
    own_files = {"detect": 2, "evaluate": 1, "report": 1}.get(words[0], 0) if words else 0
    if any(word.startswith("-") for word in words[1 : 1 + own_files]):
        while "--annotations" in words[:-1]:
            place = words.index("--annotations")
            words[place : place + 2] = [f"--annotations={words[place + 1]}"]
    return words


def _with_flags(message: str) -> str:
    return _ARGUMENT.sub(lambda named: f"--{named[1].replace('_', '-')} {named[2] or ''}".rstrip(), message)


def _fail(message: str) -> int:
    print(f"cbr: {_with_flags(message)}", file=sys.stderr)
    return 2
