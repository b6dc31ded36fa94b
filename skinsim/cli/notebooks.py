"""`skinsim notebooks`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

HELP = "write the paper's chapters as notebooks for Jupyter and papermill"
EXAMPLES = """\
  skinsim notebooks
  skinsim notebooks my_study"""


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "folder", type=Path, nargs="?", default=Path("notebooks"), metavar="DIR", help="default: %(default)s"
    )


def run(arguments: Namespace) -> None:
    from skinsim.render.notebooks import write_notebooks

    written, kept = write_notebooks(arguments.folder)
    for path in written:
        print(f"Wrote {path}")
    for path in kept:
        print(f"Kept {path}, which has been edited or run. Delete it to get a fresh one.")
