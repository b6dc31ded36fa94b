"""What `--plot FILE` draws for each command. Import it only when asked, since seaborn takes a second to load."""

from pathlib import Path

import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from skinsim import plots
from skinsim.cli.tally import Tally
from skinsim.core.atomic import replacing
from skinsim.core.errors import InputError
from skinsim.core.indices import TONES
from skinsim.core.spectra import BANDS
from skinsim.filters.verdicts import VERDICTS
from skinsim.plots.drawing import PRINT_DPI, Drawing
from skinsim.plots.style import COLOURS, use_style
from skinsim.simulators.match import Match

MOST_PARAMETERS = 5


def of_check(tally: Tally) -> Drawing:
    bands = tally.rows.filter(BANDS).dropna(axis=1)  # those that all the files of a folder have
    counts = dict(zip(VERDICTS, tally.counts.sum(axis=0), strict=True))
    groups = {f"{name.title()} ({counts[name]:,})": own for name, own in bands.groupby(tally.rows["verdict"])}
    return plots.curves(groups or {"No valid spectrum": bands}, counts=False)


def of_fit(tally: Tally) -> Drawing:
    """The first parameters, each with its SD, and the misfit."""
    rows = tally.rows.dropna(subset="misfit")
    fitted = rows.columns[: rows.columns.get_loc("undetermined")]
    names = [*[name for name in fitted if f"{name}_sd" in fitted][:MOST_PARAMETERS], "misfit"]

    def draw() -> Figure:
        figure, axes = plots.panels(names, "Melanin index", "Estimate ± SD", share="x")
        for verdict, own in rows.groupby("verdict"):
            look = {"color": COLOURS[verdict], "label": verdict.title(), "ms": 2.5, "elinewidth": 0.3, "alpha": 0.7}
            for ax, name in zip(axes, names, strict=True):
                ax.errorbar(own["melanin_index"], own[name], own.get(f"{name}_sd"), fmt="o", **look)
        return plots.with_legend(figure)

    return Drawing(draw)


def of_score(table: pd.DataFrame) -> Drawing:
    people = table.drop_duplicates("tone").assign(file="Real people", score=table["real_people"], low=None, high=None)
    rows = pd.concat([table.assign(low=table["score_low"], high=table["score_high"]), people]).dropna(subset="score")
    rows = rows.assign(Score=rows["score"], tone=rows["tone"].replace("all", "Mean of tones"))
    return plots.intervals(rows.astype({"low": float, "high": float}), "Score", "file", col="tone", columns=5)


def of_match(match: Match) -> Drawing:
    """The misfit by wavelength, and each parameter's matched values over the range that was simulated."""
    ranges = match.ranges.dropna(subset="lower")

    def draw() -> Figure:
        figure, (first, *axes) = plots.panels(["Measured less simulated", *ranges.index], "", "", share="")
        sns.lineplot(match.by_wavelength.filter(TONES), ax=first)
        first.set(xlabel="Wavelength (nm)", ylabel="Points")
        for ax, (name, own) in zip(axes, ranges.iterrows(), strict=True):
            sns.histplot(x=match.parameters[name], bins=25, binrange=own[["lower", "upper"]], color="grey", ax=ax)
            ax.set(xlabel="Simulated range", ylabel="Matched sets")
        return plots.with_legend(figure)

    return Drawing(draw)


def write(drawing: Drawing, path: Path) -> None:
    use_style()
    try:
        with replacing(path) as temporary:
            drawing.figure().savefig(temporary, dpi=PRINT_DPI)
    except OSError as error:
        raise InputError(f"{path}: cannot write ({error}). Free some space or choose another place.") from error
    print(f"Wrote {path}")
