import re
from pathlib import Path

import iadpython as iad
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import expm
from scipy.stats import spearmanr

import skinsim
from examples import kubelka_munk
from skinsim.cli import main
from skinsim.core.spectra import BANDS, as_array, as_table
from skinsim.evaluation.transport import transport_reflectance
from skinsim.models.layered import PARAMETERS, reflectance
from skinsim.models.pigment_fit import PRIORS

NM = skinsim.WAVELENGTHS
TISSUE = 0.244 + 85.3 * np.exp(-(NM - 154) / 66.2)


def whole_blood(oxygenation):
    oxy, deoxy = skinsim.extinction("oxyhaemoglobin"), skinsim.extinction("deoxyhaemoglobin")
    return 2.303 * 150 / 64_500 * (oxygenation * oxy + (1 - oxygenation) * deoxy)


@pytest.fixture(scope="module")
def transported():
    """Skins from the transport solver, with a fat layer, and laws of scattering and melanin that the model lacks."""
    uniform = np.random.default_rng(0).uniform
    share, blood = np.exp(uniform(np.log([0.01, 0.003]), np.log([0.45, 0.07]), (300, 2))).T[:, :, None]
    thickness, oxygenation, scattering = uniform([50, 0.4, 38], [150, 1, 58], (300, 3)).T[:, :, None]
    scatters = scattering * (0.4 * (NM / 500) ** -4 + 0.6 * (NM / 500) ** -0.7)
    epidermis = share * 500 * np.exp((550 - NM) / 160) + TISSUE, scatters, thickness / 1e4
    layers = [epidermis, (blood * whole_blood(oxygenation) + TISSUE, scatters, 0.2), (TISSUE, 0.4 * scatters, 5)]
    truth = pd.DataFrame(np.c_[share * thickness, blood, oxygenation], columns=["melanin", "blood", "oxygenation"])
    return truth, transport_reflectance(layers, n=3)


@given(st.floats(0.005, 0.6), st.floats(0.001, 0.1), st.floats(30, 150), st.booleans())
def test_the_plain_model_solves_the_two_flux_equations(share, blood, thickness, surface):
    skin = {"melanin": share, "pheomelanin": 0.3, "blood": blood, "oxygenation": 0.8, "thickness_um": thickness}
    got = kubelka_munk.simulate(pd.DataFrame([skin | {"scattering": 45, "scattering_power": 1.2}]), surface)
    melanosomes = 0.7 * 6.6e11 * NM**-3.33 + 0.3 * 2.9e15 * NM**-4.75
    absorbs = share * melanosomes + (1 - share) * TISSUE, blood * whole_blood(0.8) + (1 - blood) * TISSUE
    for band in range(0, 31, 5):
        s = 0.75 * 45 * (NM[band] / 500) ** -1.2
        upper, lower = (np.array([[-2 * a[band] - s, s], [-s, 2 * a[band] + s]]) for a in absorbs)
        rates, modes = np.linalg.eig(lower)
        down, up = expm(-thickness / 1e4 * upper) @ modes[:, rates.argmin()].real  # from the mode that dies with depth
        expected = 0.04 + 0.96 * 0.5 * up / (down - 0.5 * up) if surface else up / down
        assert got[BANDS[band]][0] == pytest.approx(100 * expected, rel=1e-6)


@given(st.integers(0, 999))
def test_derivatives_match_finite_differences(seed):
    rng = np.random.default_rng(seed)
    skin = {name: (p.default or 0.3) * rng.uniform(0.85, 1.3, (2, 1)) for name, p in PARAMETERS.items()}
    skin["melanin"] *= rng.uniform(0.1, 40)
    for name, slope in zip(PRIORS, reflectance(skin, list(PRIORS))[1].swapaxes(0, 1), strict=True):
        step = 1e-5 * skin[name]
        above, below = (reflectance(skin | {name: skin[name] + way * step})[0] for way in (1, -1))
        assert slope == pytest.approx((above - below) / (2 * step), rel=1e-4, abs=1e-6), name


def test_simulate_takes_tables_and_numbers_and_refuses_mistakes():
    table = skinsim.simulate(pd.DataFrame({"id": ["a", "b"], "blood": [0.02, np.nan], "note": "x"}, index=[7, 7]))
    assert list(table) == ["id", "blood", *BANDS] and table["700"].isna().tolist() == [False, True]
    assert as_array(skinsim.simulate({"blood": 0.02})) == pytest.approx(as_array(table[:1]))
    assert as_array(skinsim.simulate(table.iloc[0])) == pytest.approx(as_array(table[:1]))
    assert len(skinsim.simulate({"id": [1, 2, 3], "blood": 0.1})) == 3
    for ends in ("low", "high"):
        values = as_array(skinsim.simulate({name: getattr(p, ends) for name, p in PARAMETERS.items()}))
        assert ((values >= 0) & (values <= 100)).all()
    mistakes = [({"blood": 2}, "0 to 1"), ({"blood": 0, "melanine": 1}, "melanine"), ({"blood": "x"}, "numbers")]
    for wrong, cause in [*mistakes, (np.ones((2, 3)), "parameters are")]:
        with pytest.raises(skinsim.InputError, match=cause):
            skinsim.simulate(wrong)


def test_the_documented_parameters_are_the_model_s():
    text = (Path(__file__).parents[1] / "docs" / "fit.md").read_text(encoding="utf-8").replace("−", "-")
    rows = re.findall(r"^\| `(\w+)` \|.*\| ([\d.]+) \| (\S+) to (\S+) \| (?:.*?([\d.]+).*|not fitted) \|$", text, re.M)
    assert {name: tuple(map(float, row[:3])) for name, *row in rows} == PARAMETERS
    assert {name: float(row[3]) for name, *row in rows if row[3]} == PRIORS


@pytest.mark.parametrize(("top", "bottom"), [((30, 50, 0.01), (2, 40, 5)), ((0.3, 80, 0.002), (9, 20, 0.03))])
def test_the_transport_solver_agrees_with_adding_doubling(top, bottom):
    sample, matrices = iad.Sample(g=0.8, n=1.4, quad_pts=8), []
    for absorbs, reduced, thickness in (top, bottom):
        sample.a, sample.b = 5 * reduced / (5 * reduced + absorbs), (5 * reduced + absorbs) * thickness
        matrices.append(iad.simple_layer_matrices(sample))
    (r1, t1), (r2, t2) = matrices
    stack = iad.add_layers(sample, r1, r1, t1, t1, r2, r2, t2, t2)
    r, _, t, _ = iad.add_slide_above(sample, *iad.start.boundary_layer(sample, top=True), *stack)
    assert transport_reflectance([top, bottom]) == pytest.approx(100 * sample.UX1_and_UXU(r, t)[0], abs=0.01)


@pytest.mark.parametrize(("less", "noise", "first"), [(0, 0, 0), (2.78, 0.03, 0), (0, 0, 5)])
def test_pigments_are_recovered_from_another_solver(transported, less, noise, first):
    truth, values = transported
    dark = skinsim.melanin_index(values) >= 75
    fitted = skinsim.fit(as_table((np.random.default_rng(1).normal(values, noise) - less)[:, first:]))
    assert spearmanr(fitted["melanin"], truth["melanin"])[0] >= 0.95
    assert spearmanr(fitted["blood"], truth["blood"])[0] >= 0.93
    assert spearmanr(fitted["blood"][dark], truth["blood"][dark])[0] >= 0.8
    assert spearmanr(skinsim.erythema_index(values)[dark], truth["blood"][dark])[0] < 0.6
    for name in truth:
        sds = (fitted[name] - truth[name]).abs() / fitted[f"{name}_sd"]
        assert (sds < 1.96).mean() >= 0.9 and sds.median() > 0.2, name


def test_the_parameters_give_the_misfit_whatever_else_is_in_the_table(issa):
    records = issa[::100]
    fitted = skinsim.fit(records)
    errors = as_array(skinsim.simulate(fitted)) - as_array(records)
    assert fitted["misfit"].to_numpy() == pytest.approx(np.sqrt((errors**2).mean(axis=1)))
    assert fitted["misfit"].median() < 0.2 and fitted.index.equals(records.index)
    for one in (records[9:10], records.iloc[9], as_array(records)[9]):
        assert skinsim.fit(one)["blood"].item() == pytest.approx(fitted["blood"].iloc[9], rel=1e-6)


def test_what_a_spectrum_cannot_tell_is_marked():
    marks = skinsim.fit(skinsim.simulate({"melanin": [2, 300, 2], "blood": [0.02, 0.02, 0]}))["undetermined"]
    hidden = [set(names.split(", ")) & {"melanin", "blood", "oxygenation"} for names in marks]
    assert hidden[0] == set() and hidden[1] >= {"blood", "oxygenation"} and "oxygenation" in hidden[2]


def test_the_command_keeps_every_row_and_column(issa, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    values = np.array([as_array(issa)[3], np.full(31, 40.0), np.zeros(31), np.full(31, np.nan), as_array(issa)[4]])
    as_table(values).assign(id=list("abcde"), blood=list("ABOAB")).to_csv("arms.csv", index=False)
    assert main(["fit", "arms.csv"]) == 0 and "5 spectra: 2 accepted" in capsys.readouterr().out
    table = pd.read_csv("arms-fit.csv")
    assert table["id"].tolist() == list("abcde") and table["input_blood"].tolist() == list("ABOAB")
    assert table["verdict"].tolist() == ["accepted", "rejected", "rejected", "invalid", "accepted"]
    assert table["blood"].notna().tolist() == [True, True, False, False, True]
    assert table["blood"].to_numpy() == pytest.approx(skinsim.fit("arms.csv")["blood"], rel=1e-4, nan_ok=True)
    assert main(["fit", "arms.csv", "-o", "arms.csv"]) == main(["fit", "arms.csv", "--inputs", "a"]) == 2


def test_the_user_s_own_simulator_is_fitted(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    drawn = np.random.default_rng(0).uniform([1, 0.005, 0], [10, 0.05, 1], (430, 3))
    runs = skinsim.simulate({"melanin": drawn[:, 0], "blood": drawn[:, 1]}).assign(idle=drawn[:, 2])
    runs = runs.rename(columns={"blood": "redness"}).assign(seconds=drawn[:, 0] * 2)
    runs[30:].to_csv("runs.csv", index=False)
    runs[BANDS][:30].to_csv("new.csv", index=False)
    options = ["--simulator", "runs.csv", "--inputs", "melanin,redness,idle"]
    assert main(["fit", "new.csv", *options, "-o", "runs.csv"]) == 2 and main(["fit", "new.csv", *options]) == 0
    fitted = pd.read_csv("new-fit.csv")
    assert fitted["redness"].to_numpy() == pytest.approx(drawn[:30, 1], abs=0.002)
    assert set(fitted["undetermined"]) == {"idle"} and "seconds" not in fitted
    nothing = skinsim.fit(np.full((1, 31), np.nan), runs, ["melanin", "redness"])
    assert nothing["verdict"].tolist() == ["invalid"] and nothing["redness"].isna().all()
