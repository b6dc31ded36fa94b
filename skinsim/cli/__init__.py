"""The command line: arguments in, messages out.

Each command is a file with `HELP`, `EXAMPLES`, `add_arguments` and `run`. Heavy libraries load only inside `run`.
"""

import argparse
import logging
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Any

from skinsim import __version__
from skinsim.core.errors import InputError

COMMANDS = ("check", "score", "match", "fit", "generate", "report", "notebooks")


def _parser() -> argparse.ArgumentParser:
    def epilog(*examples: str) -> dict[str, Any]:
        return {"epilog": "\n".join(["examples:", *examples]), "formatter_class": argparse.RawDescriptionHelpFormatter}

    commands = {name: import_module(f"skinsim.cli.{name}") for name in COMMANDS}
    examples = epilog(*(command.EXAMPLES for command in commands.values()))
    parser = argparse.ArgumentParser("skinsim", description="Which skin spectra are realistic?", **examples)
    parser.add_argument("--version", action="version", version=f"skinsim {__version__}")
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, command in commands.items():
        subparser = subparsers.add_parser(name, help=command.HELP, **epilog(command.EXAMPLES))
        subparser.set_defaults(run=command.run)
        command.add_arguments(subparser)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    """Exit with 0 on success, 1 if the report fails and 2 for input that cannot be used."""
    arguments = _parser().parse_args(argv)
    log = logging.getLogger("skinsim")
    log.handlers, log.level = [logging.StreamHandler()], logging.INFO
    try:
        arguments.run(arguments)
    except (InputError, ChildProcessError) as error:
        print(f"skinsim: {error}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    except KeyboardInterrupt:
        return 130
    return 0
