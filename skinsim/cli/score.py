"""`skinsim score`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from skinsim.cli import options

if TYPE_CHECKING:
    import pandas as pd

HELP = "score simulators: is their output skin, and is it everybody's?"
EXAMPLES = """\
  skinsim score simulated.csv
  skinsim score old.csv new.csv -o scores.xlsx"""
ROWS = 5  # of the table, for each file
SHARES = ["accepted", "rejected", "undecided", "uncovered"]
BY_TONE = ["tone", "distinct", *SHARES, "fidelity", "reach", "score", "real_people"]
RANKING = ["rank", "file", "score", "real_people", "by_people"]
INTERVAL = "{score:.2f} ({score_low:.2f}-{score_high:.2f})"
DONE = """\
{file}
Removed:    noise of SD {noise:.2f} points, and a ripple of {ripple:.2f}
Added:      {surface:g} points of surface reflection, and {passband:g} nm^2 to the passband's variance"""
NOTE = """\
Intervals are 95%. The score weighs the scored tones equally; by_people weighs them by their people in the reference.
real_people is what half of those people score against the rest. A rank is 1 plus the files that are clearly better."""


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("files", type=Path, nargs="+", metavar="FILE", help=options.SPECTRA_HELP)
    options.add_output_option(parser)
    options.add_plot_option(parser)
    options.add_alpha_option(parser)
    options.add_reading_options(parser)
    options.add_reference_options(parser, "all")


def run(arguments: Namespace) -> None:
    from skinsim.api.inputs import open_file
    from skinsim.api.score import reference_and_scores, sample_of, score_settings
    from skinsim.cli.outputs import destination, plain_signs, stem_of, with_progress
    from skinsim.data.writing import write_table

    settings, files = score_settings(options.given_settings(arguments), len(arguments.files)), arguments.files
    samples, lines = [], []
    with destination(arguments, f"{stem_of(files[0])}-score", [*files, *settings.input_paths()]) as output:
        for file in files:
            source = open_file(file, settings)
            samples.append((str(file), sample_of(str(file), with_progress(source.chunks(), source.size))))
            lines.append(f"Read:       {file}: {source.description}")
        reference, table = reference_and_scores(samples, settings)
        write_table(table, output)
    print(*lines, f"Reference:  {reference.describe(cleaned=False)}", sep="\n")
    print(_summary(table.assign(tone=table["tone"].map(plain_signs))), f"Wrote {output}", sep="\n\n")
    if arguments.plot:
        from skinsim.cli import plotting

        plotting.write(plotting.of_score(table), arguments.plot)


def _summary(table: "pd.DataFrame") -> str:
    shown = table.assign(score=[INTERVAL.format(**row) for row in table.to_dict("records")]).where(table.notna())
    forms = dict.fromkeys(SHARES, "{:.0%}".format)

    def printed(rows: "pd.DataFrame") -> str:
        return rows.to_string(index=False, formatters=forms, float_format="{:.2f}".format, na_rep="-")

    lines = []
    for end in range(ROWS, len(table) + 1, ROWS):
        overall = table.iloc[end - 1]
        lines += ["", DONE.format(**overall), printed(shown[end - ROWS : end][BY_TONE])]
        lines += [f"Commonest reasons: {overall['reasons']}"] * isinstance(overall["reasons"], str)
    ranking = shown.loc[table[table["tone"] == "all"].sort_values("score", ascending=False, kind="stable").index]
    return "\n".join([*lines, "", printed(ranking.filter(RANKING)), "", NOTE])
