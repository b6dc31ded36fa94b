"""`skinsim score`."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Sequence
from itertools import combinations
from math import comb
from pathlib import Path
from typing import TYPE_CHECKING

from skinsim.cli import options

if TYPE_CHECKING:
    from skinsim.simulators.score import Scored

HELP = "score simulators: is their output skin, and is it everybody's?"
EXAMPLES = """\
  skinsim score simulated.csv
  skinsim score old.csv new.csv -o scores.xlsx"""


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("files", type=Path, nargs="+", metavar="FILE", help=options.SPECTRA_HELP)
    options.add_output_option(parser)
    options.add_alpha_option(parser)
    options.add_reading_options(parser)
    options.add_reference_options(parser, "all")


def run(arguments: Namespace) -> None:
    from skinsim.api.inputs import open_file
    from skinsim.api.score import for_reading, reference_and_scorer, sample_of, score_settings, scored
    from skinsim.cli.outputs import destination, stem_of, with_progress
    from skinsim.data.writing import write_table
    from skinsim.simulators.score import score_table

    settings, files = score_settings(options.given_settings(arguments)), arguments.files
    names, samples, lines = [str(file) for file in files], [], []
    with destination(arguments.output, f"{stem_of(files[0])}-score", [*files, *settings.input_paths()]) as output:
        for file in files:
            source = open_file(file, for_reading(settings, len(files)))
            chunks = with_progress(source.chunks(), source.size)
            samples.append(sample_of(str(file), chunks))
            lines.append(f"Read:       {file}: {source.description}")
        reference, scorer = reference_and_scorer(settings)
        results = [scored(scorer, name, sample) for name, sample in zip(names, samples, strict=True)]
        write_table(score_table(names, results), output)
    print("\n".join([*lines, f"Reference:  {reference.describe(cleaned=False)}"]))
    print("", _side_by_side(names, results), "", *_comparisons(names, results), f"Wrote {output}", sep="\n")


def _side_by_side(names: Sequence[str], results: Sequence["Scored"]) -> str:
    from skinsim.cli.outputs import plain_signs
    from skinsim.simulators.score import MEASURES, score_table

    table = score_table(names, results)
    shown = table[["file", "tone"]].assign(n=table["n"].map("{:,}".format))
    for name in MEASURES:
        form = "{:.2f} ({:.2f}-{:.2f})" if name == "score" else "{:.0%} ({:.0%}-{:.0%})"
        cells = [form.format(*row) for row in table[[name, f"{name}_low", f"{name}_high"]].to_numpy()]
        shown[name] = cells
        shown.loc[table[name].isna(), name] = "-"
    shown["tone"] = shown["tone"].map(plain_signs)
    note = "Intervals are 95%. The row `all` weighs tones equally"
    if table["score"].hasnans:
        note += ", but for those without a score, of which the reference has too few people"
    return f"{shown.set_index(['file', 'tone']).to_string()}\n\n{note}."


def _comparisons(names: Sequence[str], results: Sequence["Scored"]) -> Iterator[str]:
    from skinsim.simulators.score import difference

    ranked = sorted(zip(names, results, strict=True), key=lambda entry: -entry[1].table["score"].iloc[-1])
    for (higher, first), (lower, second) in combinations(ranked, 2):
        gap, low, high, differs = difference(second, first, comb(len(names), 2)).iloc[-1]
        verdict = f"{higher} scores higher than {lower}" if differs else f"{higher} and {lower} do not clearly differ"
        yield f"{verdict}: {gap:+.3f} ({low:+.3f} to {high:+.3f})"
