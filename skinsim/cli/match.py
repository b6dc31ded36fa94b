"""`skinsim match`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from skinsim.cli import options
from skinsim.core.errors import InputError
from skinsim.simulators import DEFAULT_DRAWS, TONE_MIXES

if TYPE_CHECKING:
    from skinsim.simulators.match import Match

HELP = "find the parameters at which a simulator resembles real people"
EXAMPLES = """\
  skinsim match simulated.csv -o next.csv
  skinsim match runs.csv --inputs melanin,blood,thickness
  skinsim match spectra.npy --parameters inputs.csv --tones equal --corrected training.parquet"""


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help="simulated spectra with their parameters")
    parser.add_argument("-n", type=int, default=DEFAULT_DRAWS, help="parameter sets to write; default: %(default)s")
    parser.add_argument("--inputs", metavar="A,B,C", help="the columns that the simulator takes; default: detected")
    options.add_output_option(parser)
    options.add_plot_option(parser)
    parser.add_argument("--corrected", type=Path, metavar="OUT", help="also write spectra with the misfit taken out")
    parser.add_argument("--tones", choices=TONE_MIXES, default=TONE_MIXES[0], help="their mix; default: %(default)s")
    parser.add_argument("--seed", metavar="S", help="default: 0")
    options.add_reading_options(parser)
    options.add_reference_options(parser, "all")


def run(arguments: Namespace) -> None:
    from skinsim.api.inputs import open_file
    from skinsim.api.match import match_settings, reference_and_match, whole_table, with_own_heading
    from skinsim.cli.outputs import destination, plain_signs, stem_of, with_progress
    from skinsim.data.writing import check_output, write_table
    from skinsim.simulators.parameters import CORRECTION_SIZE

    file, n = arguments.file, arguments.n
    settings = match_settings(n, arguments.tones, options.given_settings(arguments))
    inputs = [file, *settings.input_paths()]
    with destination(arguments, f"{stem_of(file)}-matched", inputs, n) as output:
        if arguments.corrected:
            check_output(arguments.corrected, inputs, n)
            if str(arguments.corrected.resolve()).casefold() == str(output.resolve()).casefold():
                raise InputError(f"{output}: the parameters and the corrected spectra each need a file of their own.")
        source = open_file(file, settings)
        table = whole_table(file, with_progress(source.chunks(), source.size))
        table = with_own_heading(table, file, settings.parameters)
        reference, match = reference_and_match(str(file), table, n, arguments.tones, settings, arguments.inputs)
        write_table(match.parameters, output)
    print(f"Read:       {file}: {source.description}\nReference:  {reference.describe(cleaned=False)}")
    print(plain_signs("\n".join([*_parameters(match), *_misfit(match)])))
    print(f"\nWrote {output}: {n:,} parameter sets to run next")
    if arguments.corrected:
        write_table(corrected := match.corrected, arguments.corrected)
        size = corrected[CORRECTION_SIZE].median()
        print(f"Wrote {arguments.corrected}: emulated spectra, corrected by a median of {size:.2f} points.")
        print("They are data for training, and no evidence for the simulator.")
    if arguments.plot:
        from skinsim.cli import plotting

        plotting.write(plotting.of_match(match), arguments.plot)


def _parameters(match: "Match") -> Iterator[str]:
    if match.left_out:
        yield f"Left out:   {match.left_out:,} rows without a usable spectrum or with a missing parameter"
    added = [f"{match.surface:g} points of surface reflection"] * bool(match.surface)
    added += [f"a passband variance of {match.passband:g} nm squared"] * bool(match.passband)
    yield f"Added:      {' and '.join(added) or 'no surface reflection and no wider passband'}"
    if match.noise >= 0.05:
        yield f"Noise:      {match.noise:.2f} points, taken out"
    if match.constrained:
        yield f"Kept to:    the combinations of {', '.join(map(str, match.constrained))} that were simulated"
    shares = dict.fromkeys(["at_lower", "at_upper", "uncertainty"], "{:.0%}".format)
    ranges = match.ranges.select_dtypes(exclude=bool).rename_axis(None)
    table = ranges.to_string(formatters=shares, float_format="{:.3g}".format, na_rep="-")
    yield f"\nParameters: the simulated range, and the matched values\n\n{table}\n"
    yield f"Pressed against a bound: {_listed(match.pressed)}"
    yield f"Not determined by the data: {', '.join(map(str, match.undetermined)) or 'none'}"
    yield f"Tones that the simulator cannot make: {', '.join(match.missing_tones) or 'none'}"


def _listed(sides: dict[str, str]) -> str:
    return ", ".join(f"{name} ({side})" for name, side in sides.items()) or "none"


def _misfit(match: "Match") -> Iterator[str]:
    from skinsim.simulators.causes import WIDER

    by_tone = match.misfit.rename_axis(None).rename(columns={"corrected": "after_correction"})
    yield "\nMisfit at the best parameters, on held-out people: median RMS in points of reflectance\n"
    yield by_tone.to_string(float_format="{:.2f}".format)
    bands = match.by_wavelength[["all", "rms", "emulator_error"]].rename(columns={"all": "mean"})
    yield "\nBy wavelength in nm: measured minus simulated\n"
    for half in (bands.iloc[:16], bands.iloc[16:]):
        yield half.rename_axis(None).T.to_string(float_format="{:z.1f}".format) + "\n"
    if match.cause:
        yield f"Cause: {match.cause}. {match.diagnosis}"
    else:
        yield "Cause: none named. No single effect clearly explains what remains."
    if match.to_widen:
        share = match.explained[WIDER]
        yield f"Wider ranges of {_listed(match.to_widen)} would take away roughly {share:.0%} of the squared misfit."
