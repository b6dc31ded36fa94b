"""`skinsim generate`."""

from argparse import ArgumentParser, Namespace

from skinsim.cli import options
from skinsim.generators import DEFAULT_GENERATOR, GENERATORS

HELP = "write synthetic skin spectra"
EXAMPLES = """\
  skinsim generate -n 1000 -o skin.csv
  skinsim generate -n 50 --melanin 80 --erythema 25 --seed 7
  skinsim generate -n 1000 --method physical"""


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("-n", type=int, required=True, help="how many")
    options.add_output_option(parser)
    parser.add_argument("--method", choices=GENERATORS, default=DEFAULT_GENERATOR, help="default: %(default)s")
    parser.add_argument("--melanin", type=float, metavar="MI", help="default: drawn from the population")
    parser.add_argument("--erythema", type=float, metavar="EI", help="default: drawn from the population")
    parser.add_argument("--seed", metavar="S", help="the same seed gives the same spectra")
    options.add_reference_options(parser, "face, if the reference has them")


def run(arguments: Namespace) -> None:
    from skinsim.api.generate import generated_chunks
    from skinsim.cli.outputs import destination, with_progress
    from skinsim.data.writing import write_table
    from skinsim.settings import Settings

    settings = Settings.checked(options.given_settings(arguments))
    with destination(arguments, "generated", settings.input_paths(), rows=arguments.n) as output:
        chunks = generated_chunks(arguments.n, arguments.melanin, arguments.erythema, arguments.method, settings)
        write_table(with_progress(chunks, arguments.n), output)
    print(f"Wrote {arguments.n:,} spectra, in percent, to {output}")
