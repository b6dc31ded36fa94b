"""The paper's figures. Each function takes plain data, a panel per dictionary entry, and returns a Drawing."""

from skinsim.plots.charts import histograms, intervals, lines, traces
from skinsim.plots.diagnosis import loop_scores, swatches
from skinsim.plots.planes import agreement, anchor_pairs, planes
from skinsim.plots.spectra import by_class, by_verdict, curves, spread

__all__ = [
    "agreement", "anchor_pairs", "by_class", "by_verdict", "curves", "histograms", "intervals", "lines",
    "loop_scores", "planes", "spread", "swatches", "traces",
]  # fmt: skip
