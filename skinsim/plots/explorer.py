"""The interactive figure: data for `explorer.js`, and the markup that it fills."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from skinsim.core.colorimetry import colours
from skinsim.core.indices import index_pairs
from skinsim.core.spectra import Array
from skinsim.models.bvcm.model import BVCM
from skinsim.plots import style

MOST_EXPLORED, MOST_PARAMETERS = 4000, 12


def explorer(
    values: Array, verdicts: dict[str, pd.DataFrame], parameters: pd.DataFrame, model: BVCM, measured: Array
) -> str:
    """Self-contained Markdown for some usable candidates. `verdicts` holds each filter's table from `explain`."""
    words = []
    for method, table in verdicts.items():
        codes, sentences = pd.factorize(table["verdict"].astype(str) + (": " + table["reason"]).replace(": ", ""))
        words.append({"method": method, "codes": codes.tolist(), "sentences": list(sentences)})
    data = {
        "ids": verdicts["two-stage"]["id"].astype(str).tolist(),
        "indices": index_pairs(values).round(2).tolist(),
        "covariates": model.covariates(*index_pairs(values).T).round(4).tolist(),
        "spectra": np.rint(100 * values).astype(int).tolist(),  # hundredths of a point, to stay light
        "swatches": colours(values)["srgb"].tolist(),
        "accepted": (verdicts["two-stage"]["verdict"] == "accepted").astype(int).tolist(),
        "verdicts": words,
        "parameters": [
            [name, [f"{x:.4g}" for x in column]] for name, column in parameters.iloc[:, :MOST_PARAMETERS].items()
        ],
        "measured": style.some(index_pairs(measured), 2500).round(1).tolist(),
        "coefficients": model.coefficients_.round(7).tolist(),
        "sd": np.sqrt(np.diag(np.linalg.inv(model.precision_))).round(4).tolist(),
        "colours": {"accepted": style.BLUE, "rejected": style.RED, "measured": style.GREY},
    }
    # Users' text must not close the script element, or a fence of the Markdown around it.
    text = json.dumps(data, separators=(",", ":")).translate({ord(char): f"\\u{ord(char):04x}" for char in "<>&`$@"})
    here = Path(__file__).parent
    markup, script = ((here / f"explorer.{kind}").read_text(encoding="utf-8") for kind in ("html", "js"))
    scripts = f'<script type="application/json" id="explorer-data">{text}</script>\n<script>{script}</script>'
    return f"```{{=html}}\n{markup}```\n\n{scripts}"
