"""`skinsim fit`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from skinsim.cli import options

HELP = "estimate each spectrum's melanin, blood and other parameters"
EXAMPLES = """\
  skinsim fit measured.csv -o pigments.csv
  skinsim fit measured.csv --simulator runs.csv"""


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help=options.SPECTRA_HELP)
    options.add_output_option(parser)
    options.add_plot_option(parser)
    parser.add_argument("--simulator", type=Path, metavar="RUNS", help="your model's spectra with their parameters")
    parser.add_argument("--inputs", metavar="A,B,C", help="the columns that it takes; default: detected")
    options.add_alpha_option(parser)
    options.add_reading_options(parser)
    options.add_reference_options(parser, "all")


def run(arguments: Namespace) -> None:
    from skinsim.api.fit import fitter
    from skinsim.api.inputs import open_file
    from skinsim.cli.outputs import destination, stem_of
    from skinsim.cli.tally import Tally
    from skinsim.data.writing import check_output, write_table
    from skinsim.settings import Settings

    settings = Settings.checked(options.given_settings(arguments))
    inputs = [path for path in (arguments.file, arguments.simulator, *settings.input_paths()) if path]
    with destination(arguments, f"{stem_of(arguments.file)}-fit", inputs) as output:
        source = open_file(arguments.file, settings)
        check_output(output, rows=source.size)
        tally = Tally(keeps_rows=bool(arguments.plot))
        write_table(tally.of(source, fitter(arguments.simulator, arguments.inputs, settings)), output)
    print(f"Read:       {arguments.file}: {source.description}")
    print(f"Model:      {arguments.simulator or 'two layers; not checked against tissue'}\n\n{tally}\n")
    print(f"See the columns verdict and undetermined before you use a parameter.\n\nWrote {output}")
    if arguments.plot:
        from skinsim.cli import plotting

        plotting.write(plotting.of_fit(tally), arguments.plot)
