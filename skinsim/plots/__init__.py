"""Plot primitives in the paper's style, built on seaborn. docs/api.md lists them."""

from skinsim.plots.charts import histograms, intervals, lines, scatter, tidy
from skinsim.plots.spectra import by_verdict, curves
from skinsim.plots.style import colours, panels, with_legend

__all__ = [
    "by_verdict", "colours", "curves", "histograms", "intervals", "lines", "panels", "scatter", "tidy", "with_legend",
]  # fmt: skip
