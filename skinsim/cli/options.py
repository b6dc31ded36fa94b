"""The options that several commands share."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

SPECTRA_HELP = "a table, workbook, array or instrument export, or a folder of them"


def add_reading_options(parser: ArgumentParser) -> None:
    parser.add_argument("--wavelengths", metavar="START:STOP:STEP", help="in nm, for a file without a header")
    parser.add_argument("--units", choices=("percent", "fraction", "absorbance"), help="default: detected")
    parser.add_argument("--series", metavar="NAME", help="the series, column, sheet or label to judge, or all")
    parser.add_argument("--parameters", metavar="FILE", help="a table of parameters, row for row with the spectra")
    parser.add_argument("--offset", metavar="POINTS", help="flat surface reflection to add; default: none")


def add_reference_options(parser: ArgumentParser, default_sites: str) -> None:
    parser.add_argument("--reference", metavar="FILE", help="measured spectra; default: ISSA")
    parser.add_argument("--sites", metavar="face|all|LIST", help=f"default: {default_sites}")


def add_alpha_option(parser: ArgumentParser) -> None:
    parser.add_argument("--alpha", metavar="A", help="share of real skin that the calibrated filter may not accept")


def add_output_option(parser: ArgumentParser) -> None:
    formats = ".csv, .tsv, .csv.gz, .parquet or .xlsx"
    parser.add_argument("-o", "--output", type=Path, metavar="OUT", help=f"{formats}; default: a new CSV")


def add_plot_option(parser: ArgumentParser) -> None:
    parser.add_argument("--plot", type=Path, metavar="FILE", help="also draw the result, as .png, .svg or .pdf")


def given_settings(arguments: Namespace) -> dict[str, Any]:
    """The options that were typed and are settings."""
    from skinsim.settings import Settings

    return {
        name: value for name, value in vars(arguments).items() if name in Settings.model_fields and value is not None
    }
