import re
import runpy
import shlex
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import skinsim
from skinsim.cli import main
from skinsim.core.spectra import as_array

ROOT = Path(__file__).parents[1]


def test_the_tutorial_runs_and_its_figures_hold(tmp_path, monkeypatch, capsys):
    text = (ROOT / "docs" / "tutorial.md").read_text(encoding="utf-8")
    monkeypatch.chdir(tmp_path)
    for line in "".join(re.findall(r"```sh\n(.*?)```", text, re.DOTALL)).splitlines():
        program, *arguments = shlex.split(line)
        if program == "skinsim":
            assert main(arguments) == 0
        else:
            monkeypatch.setattr(sys, "argv", arguments)
            runpy.run_path(str(ROOT / arguments[0]), run_name="__main__")
    exec("".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)), names := {})
    printed, trial = capsys.readouterr().out, names["trial"]

    tables = skinsim.score("first.csv", "matched.csv"), trial.scores.query("stage == 'matched'")
    stated = list(map(float, re.findall(r"scores about (0\.\d+)", text)))
    assert pd.concat(tables).query("tone == 'all'")["score"].tolist() == pytest.approx(stated, abs=0.03)
    misfits = re.findall(r"^all +(0\.\d+) +0\.0\d+ +0\.\d+$", printed, re.MULTILINE)
    assert [f"{float(misfit):.1f}" for misfit in misfits] == re.findall(r"about (0\.\d) points", text)
    for words in ("Wider ranges of thickness_um (upper), scattering (lower), scattering_power (upper)", "Cause: none"):
        assert words in printed


def test_the_decoder_gives_the_shipped_spectra(bioskin):
    assert np.abs(as_array(skinsim.run_bioskin(bioskin)) - as_array(bioskin)).max() < 0.002


def test_the_decoder_holds_over_its_whole_range(originals):
    wide = pd.read_parquet(originals / "bioskin" / "wide_120k.parquet")[::40]
    assert np.abs(as_array(skinsim.run_bioskin(wide)) - 100 * as_array(wide)).max() < 0.005


def test_the_decoder_takes_single_numbers_and_refuses_what_it_never_learnt(bioskin):
    skin = bioskin.iloc[0].to_dict()
    assert len(skinsim.run_bioskin(skin | {"melanin_fraction": [0.1, 0.2]})) == 2
    for change, cause in [({"thickness_um": 0.01}, "10 to 350"), ({"blood_fraction": "much"}, "must be numbers")]:
        with pytest.raises(skinsim.InputError, match=cause):
            skinsim.run_bioskin(skin | change)
    with pytest.raises(skinsim.InputError, match="blood_fraction is missing"):
        skinsim.run_bioskin({"melanin_fraction": 0.1})
