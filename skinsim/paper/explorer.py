"""The interactive figure: the data that `explorer.js` draws, embedded in the page beside that script."""

import base64
import gzip
import json
import re
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from IPython.display import Markdown

from skinsim.core.colorimetry import colours
from skinsim.core.indices import index_pairs
from skinsim.core.spectra import WAVELENGTHS, Array, is_physical
from skinsim.filters.registry import DEFAULT_METHOD
from skinsim.paper.study import Study
from skinsim.plots import style
from skinsim.plots.charts import outline
from skinsim.plots.spectra import some
from skinsim.simulators.parameters import candidate_columns

MOST_EXPLORED, MOST_MEASURED, MOST_PARAMETERS = 4000, 2500, 12
FILTERS = {DEFAULT_METHOD: "Calibrated (the default)", "two-stage": "Two-stage (published)"}
DIFFERENCE_STEPS = 100  # between zero and a candidate's largest difference from the expected curve
# Jupyter runs no script in Markdown, so this sentence is all that it shows.
WITHOUT_SCRIPTS = "The explorer runs in the rendered page, report/index.html, in a browser with JavaScript."


def explorer(study: Study) -> Markdown:
    """A sample of the usable candidates, with each filter's verdicts and the curves that its reasons refer to."""
    text = json.dumps(explorer_data(study), separators=(",", ":"), allow_nan=False)
    # Besides being small, base64 leaves users' text no way to close the element or to pass for Markdown.
    packed = base64.b64encode(gzip.compress(text.encode(), compresslevel=4, mtime=0)).decode()
    script = Path(__file__).with_suffix(".js").read_text(encoding="utf-8")
    return Markdown(
        f'<div id="explorer">{WITHOUT_SCRIPTS}</div>\n\n'
        f'<script type="text/plain" id="explorer-data">{packed}</script>\n\n'
        f"<script>{script}</script>"
    )


def explorer_data(study: Study) -> dict[str, Any]:
    """Everything that the script needs, as plain lists with an entry for each sampled candidate."""
    rows = study.sample(MOST_EXPLORED)
    values = study.candidate_spectra[rows]
    ids = study.candidates["id"].astype(str).fillna("").str.strip().to_numpy()
    usable, sampled = is_physical(study.candidate_spectra), np.isin(np.arange(len(ids)), rows)
    parameters = candidate_columns(study.candidates).select_dtypes("number").iloc[rows, :MOST_PARAMETERS]
    hundredths = np.rint(100 * values).astype(int)
    return {
        "wavelengths": WAVELENGTHS.tolist(),
        "total": len(ids),
        "ids": ids[rows].tolist(),
        "unsampledIds": _checksum_steps(ids[usable & ~sampled]),
        "unusableIds": _checksum_steps(ids[~usable]),
        "indices": index_pairs(values).round(2).tolist(),
        "spectrumSteps": np.diff(hundredths, prepend=0).tolist(),  # steps compress better than levels
        "swatches": colours(values)["srgb"].tolist(),
        "parameters": [[str(name), column.map("{:.4g}".format).tolist()] for name, column in parameters.items()],
        "filters": [_filter_data(study, method, rows) for method in FILTERS],
        "colours": style.colours(["accepted", "rejected", "undecided", "uncovered"]),
    }


def _filter_data(study: Study, method: str, rows: Array) -> dict[str, Any]:
    values, detector = study.candidate_spectra[rows], study.detector(method)
    verdicts = detector.explain(values, check_units=False)
    codes, findings = pd.MultiIndex.from_frame(verdicts[["verdict", "reason"]]).factorize()
    measured = index_pairs(study.reference_for(method).clean_records)

    differences = np.nan_to_num(values - detector.expected(values), posinf=0, neginf=0)
    units = np.abs(differences).max(axis=1).clip(min=1e-6) / DIFFERENCE_STEPS
    # Rounding away from zero keeps the smallest difference on its own side of the expected curve.
    counts = np.sign(differences) * np.ceil(np.abs(differences / units[:, None]).round(6))
    return {
        "name": method,
        "label": FILTERS[method],
        "findings": [{"verdict": verdict, "reason": reason} | places_named(reason) for verdict, reason in findings],
        "codes": codes.tolist(),
        "differences": counts.astype(int).tolist(),
        "differenceUnits": [float(f"{unit:.3g}") for unit in units],
        "measured": some(measured, MOST_MEASURED).round(1).tolist(),
        **_borders(detector, method, measured),
    }


def _borders(detector: Any, method: str, measured: Array) -> dict[str, Any]:
    """What the filter asks of the indices, for the reasons that concern them."""
    if method != "two-stage":
        return {"ellipses": [], "toneRange": [measured[:, 0].min(), measured[:, 0].max()]}
    ellipses = detector.mixture_.outlines(detector.radii_)
    return {"ellipses": [outline(*ellipse).round(2).tolist() for ellipse in ellipses], "toneRange": []}


def places_named(reason: str) -> dict[str, list[Any]]:
    """The single wavelengths and the ranges that a reason names.

    >>> places_named("too low around 560 nm (540-580 nm)")
    {'marks': [560], 'spans': [[540, 580]]}
    >>> places_named("its indices (680 and 560 nm) lie outside")["marks"]
    [680, 560]
    """
    marks = re.findall(r"(?<![\d–-])(\d{3})(?=(?: and \d{3})? nm)", reason)
    spans = re.findall(r"(\d{3})[–-](\d{3}) nm", reason)
    return {"marks": [int(mark) for mark in marks], "spans": [[int(first), int(last)] for first, last in spans]}


def _checksum_steps(ids: Array) -> list[int]:
    """Steps between the ids' sorted CRC-32s: enough to recognise an id, in three bytes however long it is."""
    checksums = np.unique([zlib.crc32(name.encode()) for name in ids])
    return np.diff(checksums, prepend=0).astype(int).tolist()
