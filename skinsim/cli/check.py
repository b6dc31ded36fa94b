"""`skinsim check`."""

from argparse import ArgumentParser, Namespace
from functools import partial
from pathlib import Path

from skinsim.cli import options
from skinsim.filters.registry import DEFAULT_METHOD, METHODS

HELP = "give each spectrum in a file a verdict"
EXAMPLES = """\
  skinsim check spectra.csv
  skinsim check texture.npy --wavelengths 380:780:5 -o verdicts.parquet
  skinsim check arms.xlsx --sites all --method two-stage"""


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help=options.SPECTRA_HELP)
    options.add_output_option(parser)
    options.add_plot_option(parser)
    parser.add_argument("--method", choices=METHODS, default=DEFAULT_METHOD, help="default: %(default)s")
    options.add_alpha_option(parser)
    options.add_reading_options(parser)
    options.add_reference_options(parser, "all; for the published methods, face")


def run(arguments: Namespace) -> None:
    from skinsim.api.check import check_settings
    from skinsim.api.filters import reference_and_filter
    from skinsim.api.inputs import open_file
    from skinsim.cli.outputs import destination, stem_of
    from skinsim.cli.tally import Tally
    from skinsim.data.writing import check_output, write_table

    settings = check_settings(arguments.method, options.given_settings(arguments))
    inputs = [arguments.file, *settings.input_paths()]
    with destination(arguments, f"{stem_of(arguments.file)}-verdicts", inputs) as output:
        source = open_file(arguments.file, settings)
        check_output(output, rows=source.size)
        reference, detector = reference_and_filter(arguments.method, settings)
        tally = Tally(keeps_rows=bool(arguments.plot))
        write_table(tally.of(source, partial(detector.explain, check_units=False)), output)
    print(f"Read:       {arguments.file}: {source.description}")
    print(f"Reference:  {reference.describe(METHODS[arguments.method].cleaned)}")
    print(f"Method:     {arguments.method}\n\n{tally}\n\nWrote {output}")
    if arguments.plot:
        from skinsim.cli import plotting

        plotting.write(plotting.of_check(tally), arguments.plot)
