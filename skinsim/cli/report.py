"""`skinsim report`."""

import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from skinsim.core.errors import InputError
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
    from skinsim.render.runner import render

    if arguments.list_parameters:
        print(parameter_table())
    else:
        print(f"Wrote {render(read_parameters(arguments.params, arguments.p), arguments.output, to=arguments.to)}")


def read_parameters(file: Path | None, assignments: Iterable[str]) -> dict[str, Any]:
    """Names and values from a YAML file, then from NAME=VALUE pairs.

    Values stay text for `Settings` to convert: YAML itself would read 400:700:10 as a number in base 60.
    """
    import yaml  # here, since every command imports this file

    try:
        values = yaml.load(file.read_bytes(), yaml.BaseLoader) or {} if file else {}
        if not isinstance(values, dict):
            raise InputError(f"{file}: write one parameter a line, as in `seed: 3`.")
        for assignment in assignments:
            name, equals, value = (part.strip() for part in assignment.partition("="))
            if not equals:
                raise InputError(f"Write parameters as NAME=VALUE, not {assignment!r}.")
            is_list = value.startswith("[") and value.endswith("]")
            values[name] = yaml.load(value, yaml.BaseLoader) if is_list else value
    except (OSError, yaml.YAMLError) as error:
        raise InputError(f"Cannot read the parameters: {' '.join(str(error).split())}") from error
    return {name: None if value in ("", "null", "~") else value for name, value in values.items()}


def parameter_table() -> str:
    """Every parameter with its default, in Markdown."""
    from skinsim.settings import Settings  # slow to import, and the kernels should start first

    defaults = Settings().model_dump(mode="json")
    rows = [
        f"| `{name}` | {'' if defaults[name] is None else f'`{defaults[name]}`'} | {field.description} |"
        for name, field in Settings.model_fields.items()
    ]
    return "\n".join(["| Name | Default | Meaning |", "|---|---|---|", *rows])
