"""The ``cbr`` command. Each subcommand is a module with ``add_arguments(parser)`` and ``run(arguments)``."""

import argparse
import io
import logging
import sys
from collections.abc import Sequence
from importlib import import_module

from cbr_fast.errors import InputError

COMMANDS = {
    "demo": "train, detect and evaluate on a small synthetic data set",
    "extract": "turn videos into features",
    "check": "summarise a data set and name its problems",
    "train": "train a detector",
    "detect": "find actions in features or videos",
    "evaluate": "score results against annotations",
    "report": "write an HTML page of timelines, curves and errors",
    "info": "say what was built",
}


def main(argv: Sequence[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    parser = argparse.ArgumentParser(prog="cbr", description="Find actions in long videos.")
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        subparser = subparsers.add_parser(name, help=summary, description=f"cbr {name}: {summary}.")
        if name in argv[:1]:  # importing the others would load torch for commands that do not need it
            command = import_module(f"cbr_fast.cli.{name}")
            command.add_arguments(subparser)
            subparser.set_defaults(run=command.run)
    arguments = parser.parse_args(argv)

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(
            errors="backslashreplace"
        )  # a label must not crash a terminal that lacks its letters
    logger = logging.getLogger("cbr_fast")
    notes = logging.StreamHandler()
    logger.addHandler(notes)
    logger.setLevel(logging.INFO)
    try:
        arguments.run(arguments)
    except BrokenPipeError:  # as in `cbr detect ... | head`
        return 141
    except (InputError, OSError) as error:
        print(f"cbr: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    finally:
        logger.removeHandler(notes)
    return 0
