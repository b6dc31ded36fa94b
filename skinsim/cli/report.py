"""`skinsim report`."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from skinsim.render import PAPERS

HELP = "execute the notebooks and render the paper"
EXAMPLES = """\
  skinsim report
  skinsim report -p candidates=my_simulator.csv -p stage2_quantile=0.99
  skinsim report --params study.yml --output results
  skinsim report --to pdf -p chapters=1,diagnosis -p "title=Our simulator"
  skinsim report --list-parameters"""


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("-p", action="append", default=[], metavar="NAME=VALUE", help="set a parameter; repeatable")
    parser.add_argument("--params", type=Path, metavar="FILE.yml", help="parameters as YAML; -p overrides them")
    parser.add_argument("--output", type=Path, default=Path("output"), metavar="DIR", help="default: output")
    parser.add_argument("--to", choices=PAPERS, default="html", help="the paper's format; default: html")
    parser.add_argument("--list-parameters", action="store_true", help="print every parameter and stop")


def run(arguments: Namespace) -> None:
    # nbformat's validator would spend a second building this optional grammar, which no notebook needs.
    sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]
    from skinsim.cli.report_settings import parameter_table, read_parameters
    from skinsim.render.runner import render

    if arguments.list_parameters:
        print(parameter_table())
    else:
        print(f"Wrote {render(read_parameters(arguments.params, arguments.p), arguments.output, to=arguments.to)}")
