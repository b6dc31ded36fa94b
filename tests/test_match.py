import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import least_squares
from scipy.stats import ks_2samp

import skinsim
from benchmarks.simulators import five_person_reach
from skinsim.cli import main
from skinsim.core.indices import TONES, tone_class
from skinsim.core.people import held_out, people
from skinsim.core.spectra import BANDS, WAVELENGTHS, as_array, as_table
from skinsim.models.inversion import Inverter
from skinsim.simulators.emulator import Emulator, unwarp, warp
from skinsim.simulators.examples import kubelka_munk
from skinsim.simulators.matching import match_simulator
from skinsim.simulators.space import ParameterSpace

FINE = np.arange(340, 761)
RANGES = {"melanin": (0.01, 0.5), "blood": (0.002, 0.08), "oxygen": (0.3, 1.0), "scattering": (15.0, 70.0)}


def skin(p, shift=0, passband=0, surface=4, blood=1, bilirubin=0):
    """Diffusion theory under a filter of melanin: another model than the example, with faults to plant."""
    melanin, share, oxygen, scattering = (p[name].to_numpy(float)[:, None] for name in RANGES)
    oxy, deoxy, yellow = (
        skinsim.extinction(name, FINE) for name in ("oxyhaemoglobin", "deoxyhaemoglobin", "bilirubin")
    )
    absorbs = 0.3 + blood * share * 0.00536 * (oxygen * oxy + (1 - oxygen) * deoxy) + bilirubin * yellow * (FINE < 540)
    albedo = 1 / (1 + absorbs / (scattering * (FINE / 500) ** -1.3))
    depth = np.sqrt(3 * (1 - albedo))
    dermis = albedo / 2 * (1 + np.exp(-3.7 * depth)) * np.exp(-depth)
    values = surface + 96 * dermis * np.exp(-0.008 * melanin * 6.6e11 * FINE**-3.33)
    window = 0.5 ** ((2 * (FINE - shift - WAVELENGTHS[:, None]) / max(passband, 0.1)) ** 2)
    return values @ (window / window.sum(axis=1, keepdims=True)).T


def spread(n, seed=0, bell=1, **ranges):
    """Log-uniform parameters, or with `bell` above 1 a population gathered in the middle."""
    rng = np.random.default_rng(seed)
    return pd.DataFrame({name: a * (b / a) ** rng.beta(bell, bell, n) for name, (a, b) in (RANGES | ranges).items()})


DESIGN, POPULATION = spread(800), spread(150, 1, bell=4)


def measured(values):
    return values + np.random.default_rng(2).normal(0, 0.03, values.shape)


def matched(design, values, records=None, n=500, equal=False):
    records = measured(skin(POPULATION)) if records is None else records
    return match_simulator(design.join(as_table(values)), records, np.arange(len(records)), n, equal, 0)


def assert_recovers(match, population=POPULATION, names=RANGES):
    for name in names:
        assert ks_2samp(match.parameters[name], population[name]).statistic < 0.12, name


def test_a_planted_population_is_recovered_and_no_fault_is_found():
    population = spread(400, 3, bell=4)
    population["blood"] = 0.012 * (population["melanin"] / 0.07) ** 0.5 * np.where(population.index % 2, 0.5, 2)
    match = matched(DESIGN, skin(DESIGN), measured(skin(population)))
    assert_recovers(match, population)
    correlations = (table[list(RANGES)].corr("spearman").to_numpy() for table in (match.parameters, population))
    assert np.abs(np.subtract(*correlations)).max() < 0.1
    assert (match.cause, match.pressed, match.undetermined, match.missing_tones) == (None, {}, [], [])
    assert match.misfit.loc["all", "misfit"] < 0.05


@pytest.mark.parametrize(
    ("simulator", "reference", "cause"),
    [
        ({"blood": 0}, {}, "haemoglobin"),
        ({}, {"bilirubin": 5e-5}, "another pigment"),
        ({"surface": 0}, {}, "surface reflection"),
        ({"shift": 4}, {}, "a wavelength shift"),
        ({}, {"passband": 20}, "the passband"),
    ],
)
def test_a_planted_fault_is_named(simulator, reference, cause):
    assert matched(DESIGN, skin(DESIGN, **simulator), measured(skin(POPULATION, **reference))).cause == cause


@pytest.mark.parametrize("fault", [1 - 0.2 * (WAVELENGTHS - 550) / 150, 1 + 0.1 * (np.abs(WAVELENGTHS - 640) < 25)])
def test_a_fault_of_no_known_kind_gets_no_cause(fault):
    match = matched(DESIGN, skin(DESIGN) * fault)
    assert match.cause is None
    assert match.misfit.loc["all", "misfit"] > 5 * match.misfit.loc["all", "emulator_error"]


def test_ranges_that_are_too_narrow_are_named_and_are_no_cause():
    design = spread(800, blood=(0.002, 0.008), melanin=(0.01, 0.1))
    match = matched(design, skin(design), measured(skin(spread(300, 1, bell=2))))
    assert (match.pressed["blood"], match.cause) == ("upper", None)
    assert match.missing_tones == [TONES[2]]  # nobody in this population is darker still
    assert ((match.parameters >= design.min()) & (match.parameters <= design.max())).all(axis=None)


def test_constant_inert_and_derived_columns_and_failed_rows():
    rng = np.random.default_rng(0)
    design = DESIGN.assign(run=range(800), index_of_refraction=1.4, idle=rng.random(800))
    design = design.assign(deoxygen=1 - design["oxygen"], load=design["melanin"] * design["blood"] ** 2)
    design["log_blood"] = np.log(design["blood"])
    values = skin(design)
    values[::25, 4], design.loc[3, "melanin"] = np.nan, np.nan
    values[1::100] = rng.uniform(1, 99, (8, 31))
    match = matched(design, values)
    drawn = match.parameters
    assert_recovers(match)
    assert list(drawn) == [name for name in design if name != "run"]
    assert (match.undetermined, match.pressed, match.left_out) == (["idle"], {}, 41)
    assert (drawn["index_of_refraction"] == 1.4).all()
    expected = 1 - drawn["oxygen"], drawn["melanin"] * drawn["blood"] ** 2, np.log(drawn["blood"])
    assert drawn[["deoxygen", "load", "log_blood"]].to_numpy() == pytest.approx(np.transpose(expected), rel=1e-3)


def test_two_parameters_that_act_only_together_are_undetermined():
    design = spread(800, density=(0.02, 0.3), depth=(0.3, 3))
    match = matched(design.drop(columns="melanin"), skin(design.assign(melanin=design["density"] * design["depth"])))
    assert match.undetermined == ["density", "depth"]
    assert ks_2samp(match.parameters["density"] * match.parameters["depth"], POPULATION["melanin"]).statistic < 0.12


def test_choices_keep_their_levels_and_the_right_one_is_found():
    rng = np.random.default_rng(0)
    design = spread(1500).assign(model=rng.choice(["a", "b", "c"], 1500), gloss=rng.choice([0.5, 4.0, 6.5], 1500))
    shifted = {model: skin(design, shift) for model, shift in zip("abc", (6, 0, -6), strict=True)}
    values = np.select([design[["model"]].to_numpy() == model for model in shifted], list(shifted.values()))
    match = matched(design, values + design[["gloss"]].to_numpy() - 4)
    assert (match.parameters["model"] == "b").mean() > 0.95
    assert set(match.parameters["gloss"]) <= {0.5, 4, 6.5} and (match.parameters["gloss"] == 4).mean() > 0.9


def test_a_grid_is_filled_in():
    levels = [np.geomspace(*limits, 5) for limits in RANGES.values()]
    design = pd.MultiIndex.from_product(levels, names=list(RANGES)).to_frame(index=False)
    assert_recovers(matched(design, skin(design)))


def test_monte_carlo_noise_is_measured_and_averaged_out():
    design = spread(2000)
    match = matched(design, skin(design) + np.random.default_rng(0).normal(0, 1.2, (2000, 31)))
    assert match.noise == pytest.approx(1.2, rel=0.1)
    assert match.cause is None
    assert_recovers(match, names=["melanin", "blood"])


def test_a_region_where_the_simulator_fails_is_avoided():
    def fails(p):
        return (p["melanin"] * p["blood"] > 0.0012).to_numpy()

    design = spread(2000)
    match = matched(design, np.where(fails(design)[:, None], np.nan, skin(design)))
    assert fails(match.parameters).mean() < 0.1 < 0.3 < fails(POPULATION).mean()


def test_tones_come_in_the_mix_asked_for(faces):
    design = kubelka_munk().draw(1000)
    values, records = as_array(kubelka_munk().simulate(design, True)), as_array(faces)[::10]
    for equal, mix in ((False, pd.Series(tone_class(records)).value_counts(True, False)), (True, [0.25] * 4)):
        drawn = kubelka_munk().simulate(matched(design, values, records, equal=equal).parameters, True)
        assert pd.Series(tone_class(drawn)).value_counts(True, False).tolist() == pytest.approx(list(mix), abs=0.03)


def test_bioskin_reaches_people_that_it_was_not_matched_to(faces, bioskin, tmp_path):
    unseen = held_out(people(faces), 0.5, 2)
    faces[~unseen].to_parquet(reference := tmp_path / "half.parquet")
    match, reach = skinsim.match(bioskin, reference=reference), five_person_reach(faces[unseen])
    rerun = skinsim.run_bioskin(match.parameters)
    corrected = match.correct(rerun)
    assert reach(bioskin) < 0.08 < 0.18 <= reach(rerun) < 0.85 <= reach(corrected)
    assert skinsim.fit_filter().accepts(as_array(corrected)).mean() >= 0.9
    assert np.array_equal(as_array(match.correct(as_array(rerun))), as_array(corrected))
    assert corrected["correction_size"].to_numpy() == pytest.approx(
        np.sqrt(((as_array(corrected) - as_array(rerun)) ** 2).mean(axis=1))
    )
    with pytest.raises(skinsim.InputError, match="outside the range"):
        match.correct(rerun.assign(blood_fraction=0.9))
    with pytest.raises(skinsim.InputError, match="corrected"):
        skinsim.match(corrected)


def test_an_offset_is_part_of_the_correction(tmp_path):
    as_table(skin(POPULATION)).to_csv(reference := tmp_path / "people.csv", index=False)
    match = skinsim.match(skin(DESIGN, surface=0), 50, parameters=DESIGN, reference=reference, offset=4)
    rerun = skin(match.parameters, surface=0)
    assert as_array(match.emulated) == pytest.approx(rerun, abs=0.2)
    assert as_array(match.correct(rerun)) == pytest.approx(rerun + 4, abs=0.2)


def test_slopes_and_fits_against_scipy():
    unit = ParameterSpace(DESIGN).to_unit(DESIGN)
    emulator = Emulator().fit(unit, skin(DESIGN))
    starts, targets = warp(unit, emulator.bends_), skin(spread(20, 5), shift=5, surface=2)
    inverter = Inverter.around(emulator, starts, np.zeros(4, bool))
    steps = [emulator.predict(starts[:5] + step) - emulator.predict(starts[:5] - step) for step in 1e-3 * np.eye(4)]
    assert emulator.linearise(starts[:5])[1] == pytest.approx(np.stack(steps, axis=1) / 2e-3, abs=0.01)
    root = np.linalg.cholesky(inverter.penalty)
    for start, target, ours in zip(starts, targets, inverter.fit(targets, starts[:20]), strict=False):

        def residuals(point, start=start, target=target):
            return np.append(emulator.predict(point[None])[0] - target, (point - start) @ root)

        peer = least_squares(residuals, start.clip(0.01, 0.99), bounds=(0, 1), diff_step=1e-4)
        assert (residuals(ours) ** 2).sum() <= 1.01 * 2 * peer.cost


@given(st.floats(0, 1), st.floats(-14, 14))
def test_a_warp_stays_within_the_cube_and_can_be_undone(unit, bend):
    warped = warp(np.array(unit), np.array(bend))
    assert -1e-9 <= warped <= 1 + 1e-9
    assert unwarp(warped, np.array(bend)) == pytest.approx(unit, abs=1e-6)


@pytest.mark.parametrize(
    ("table", "options", "cause"),
    [
        (as_table(skin(DESIGN)), {}, "no parameters.*Simulate"),
        (DESIGN.join(as_table(skin(DESIGN)))[:99], {}, "only 99 distinct.*Simulate more"),
        (pd.concat([DESIGN.join(as_table(skin(DESIGN)))[:50]] * 20), {}, "only 50 distinct"),
        (DESIGN.drop(columns="melanin").join(as_table(skin(DESIGN))), {}, "errs by.*simulate more rows"),
        (spread(800, **dict.fromkeys("abcdefg", (1, 2))).join(as_table(skin(DESIGN))), {}, "more than 10"),
        (DESIGN.join(as_table(skin(DESIGN) / 20 + 92)), {}, "none of the reference's tones"),
        (DESIGN.join(as_table(skin(DESIGN) * 0 + 30)), {}, "no parameter changes"),
        (as_table(skin(DESIGN)), {"parameters": DESIGN[1:]}, "799 rows of parameters"),
        (DESIGN, {"alpha": 0.1}, "no effect on match"),
        (DESIGN, {"n": 0}, "whole number"),
        (DESIGN, {"tones": "dark"}, "reference or equal"),
    ],
)
def test_refusals(table, options, cause):
    with pytest.raises(skinsim.InputError, match=cause):
        skinsim.match(table, **options)


def test_the_command_with_parameters_in_a_file_of_their_own(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    DESIGN.to_csv("inputs.csv", index=False)
    np.save("spectra.npy", skin(DESIGN))
    as_table(skin(POPULATION)).to_csv("people.csv", index=False)
    command = ["match", "spectra.npy", "--parameters", "inputs.csv", "--reference", "people.csv", "-n", "70"]
    assert main([*command, "--seed", "3", "--corrected", "training.csv"]) == 0
    drawn, training = pd.read_csv("spectra-matched.csv"), pd.read_csv("training.csv")
    same = skinsim.match(skin(DESIGN), 70, parameters=DESIGN, reference="people.csv", seed=3)
    assert drawn.to_numpy() == pytest.approx(same.parameters.to_numpy(), rel=0.02)
    assert list(training) == [*RANGES, "corrected", "correction_size", *BANDS]
    assert training[list(RANGES)].equals(drawn)
    assert "no evidence for the simulator" in capsys.readouterr().out
    assert main([*command, "-o", "one.csv", "--corrected", "one.csv"]) == 2
    assert main([*command, "--corrected", "inputs.csv"]) == 2
