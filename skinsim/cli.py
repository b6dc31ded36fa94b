"""The command line: arguments in, messages out. Heavy libraries load only inside the command that needs them."""

import argparse
import logging
import sys
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path
from typing import Any

from skinsim import DEFAULT_GENERATOR, DEFAULT_METHOD, GENERATORS, METHODS, __version__

EXAMPLES = {
    "report": """\
  skinsim report
  skinsim report -p candidates=my_simulator.csv -p stage2_quantile=0.99
  skinsim report --params study.yml --output results
  skinsim report --list-parameters""",
    "check": """\
  skinsim check spectra.csv
  skinsim check texture.npy --wavelengths 380:780:5 -o verdicts.parquet
  skinsim check arms.xlsx --sites all --method two-stage""",
    "generate": """\
  skinsim generate -n 1000 -o skin.csv
  skinsim generate -n 50 --melanin 80 --erythema 25 --seed 7""",
}
TABLE_FORMATS = ".csv, .tsv, .csv.gz, .parquet or .xlsx"


def _parser() -> argparse.ArgumentParser:
    def examples(*names: str) -> dict[str, Any]:
        text = "examples:\n" + "\n".join(EXAMPLES[name] for name in names)
        return {"epilog": text, "formatter_class": argparse.RawDescriptionHelpFormatter}

    parser = argparse.ArgumentParser("skinsim", description="Which skin spectra are realistic?", **examples(*EXAMPLES))
    parser.add_argument("--version", action="version", version=f"skinsim {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    report = commands.add_parser("report", help="execute the notebooks and render the paper", **examples("report"))
    report.set_defaults(run=_report)
    report.add_argument("-p", action="append", default=[], metavar="NAME=VALUE", help="set a parameter; repeatable")
    report.add_argument("--params", type=Path, metavar="FILE.yml", help="parameters as YAML; -p overrides them")
    report.add_argument("--output", type=Path, default=Path("output"), metavar="DIR", help="default: output")
    report.add_argument("--list-parameters", action="store_true", help="print every parameter and stop")

    check = commands.add_parser("check", help="give each spectrum in a file a verdict", **examples("check"))
    check.set_defaults(run=_check)
    check.add_argument("file", type=Path, metavar="FILE", help="CSV, TSV, text, xlsx, Parquet or .npy")
    check.add_argument("--method", choices=METHODS, default=DEFAULT_METHOD, help="default: %(default)s")
    check.add_argument("--wavelengths", metavar="START:STOP:STEP", help="in nm, for a file without a header")
    check.add_argument("--units", choices=("percent", "fraction"), help="default: detected")
    check.add_argument("--alpha", metavar="A", help="share of real skin that the calibrated method may not accept")
    check.add_argument("--offset", metavar="POINTS", help="flat surface reflection to add; default: none")

    generate = commands.add_parser("generate", help="write synthetic skin spectra", **examples("generate"))
    generate.set_defaults(run=_generate)
    generate.add_argument("-n", type=int, required=True, help="how many")
    generate.add_argument("--method", choices=GENERATORS, default=DEFAULT_GENERATOR, help="default: %(default)s")
    generate.add_argument("--melanin", type=float, metavar="MI", help="default: drawn from the population")
    generate.add_argument("--erythema", type=float, metavar="EI", help="default: drawn from the population")
    generate.add_argument("--seed", metavar="S", help="the same seed gives the same spectra")

    for command in (check, generate):
        command.add_argument("-o", "--output", type=Path, metavar="OUT", help=f"{TABLE_FORMATS}; default: a new CSV")
        command.add_argument("--reference", metavar="FILE", help="measured spectra; default: ISSA")
        command.add_argument("--sites", metavar="face|all|LIST", help="default: face, if the reference has them")
    return parser


def _settings_and_output(arguments: argparse.Namespace, stem: str, *inputs: Path) -> tuple[Any, Path]:
    from skinsim.data.writing import check_output
    from skinsim.settings import Settings

    given = {name: value for name, value in vars(arguments).items() if name in Settings.model_fields}
    settings = Settings.checked({name: value for name, value in given.items() if value is not None})
    # A name that the user did not choose must not replace anything.
    names = (Path(f"{stem}{f'-{number}' if number > 1 else ''}.csv") for number in count(1))
    output = arguments.output or next(name for name in names if not name.exists())
    check_output(output, [*inputs, *settings.input_paths()])
    return settings, output


def _with_progress(chunks: Iterator[Any], total: int | None) -> Iterator[Any]:
    from tqdm import tqdm

    with tqdm(total=total, unit=" spectra", unit_scale=True, delay=1, leave=False) as bar:
        for chunk in chunks:
            yield chunk
            bar.update(len(chunk))


def _check(arguments: argparse.Namespace) -> None:
    from skinsim.api import reference_and_filter
    from skinsim.data.tables import open_spectra
    from skinsim.data.writing import write_table
    from skinsim.spectra import with_offset
    from skinsim.tally import Tally

    stem = Path(arguments.file.name.removesuffix(".gz")).stem
    settings, output = _settings_and_output(arguments, f"{stem}-verdicts", arguments.file)
    source = open_spectra(arguments.file, settings.wavelengths, settings.units)
    reference, detector = reference_and_filter(arguments.method, settings)
    tally = Tally()
    chunks = (with_offset(chunk, settings.offset) for chunk in _with_progress(source.chunks(), source.size))
    write_table((tally.add(detector.explain(chunk, check_units=False)) for chunk in chunks), output)
    offset = f", with {settings.offset:g} points added" if settings.offset else ""
    print(f"Read:       {arguments.file}: {source.description}{offset}")
    print(f"Reference:  {reference.description}\nMethod:     {arguments.method}\n\n{tally}\n\nWrote {output}")


def _generate(arguments: argparse.Namespace) -> None:
    from skinsim.api import generated_chunks
    from skinsim.data.writing import write_table

    settings, output = _settings_and_output(arguments, "generated")
    chunks = generated_chunks(arguments.n, arguments.melanin, arguments.erythema, arguments.method, settings)
    write_table(_with_progress(chunks, arguments.n), output)
    print(f"Wrote {arguments.n:,} spectra, in percent, to {output}")


def _report(arguments: argparse.Namespace) -> None:
    from skinsim.report.parameters import parameter_table, read_parameters
    from skinsim.report.runner import render

    if arguments.list_parameters:
        print(parameter_table())
    else:
        print(f"Wrote {render(read_parameters(arguments.params, arguments.p), arguments.output)}")


def main(argv: Sequence[str] | None = None) -> int:
    """Exit with 0 on success, 1 if the report fails and 2 for input that cannot be used."""
    arguments = _parser().parse_args(argv)
    from skinsim.spectra import InputError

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
