import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import least_squares
from scipy.stats import ks_2samp

import skinsim
from benchmarks.simulators import five_person_reach
from examples import kubelka_munk
from skinsim.checkpoints import Checkpoints
from skinsim.cli import main
from skinsim.core.indices import TONES, melanin_index, tone_class
from skinsim.core.people import held_out, people
from skinsim.core.spectra import BANDS, WAVELENGTHS, as_array, as_table
from skinsim.simulators.emulated import EmulatedSimulator
from skinsim.simulators.emulator import unwarp, warp
from skinsim.simulators.match import match_simulator
from skinsim.simulators.parameters import parameters_of
from skinsim.simulators.region import Region

FINE = np.arange(340, 761)
RANGES = {"melanin": (0.01, 0.5), "blood": (0.002, 0.08), "oxygen": (0.3, 1.0), "scattering": (15.0, 70.0)}


def skin(p, shift=0, passband=0, surface=4, blood=1, bilirubin=0, background=0.3):
    """Diffusion theory under a filter of melanin: another model than the example, with faults to plant."""
    melanin, share, oxygen, scattering = (p[name].to_numpy(float)[:, None] for name in RANGES)
    oxy, deoxy, yellow = (
        skinsim.extinction(name, FINE) for name in ("oxyhaemoglobin", "deoxyhaemoglobin", "bilirubin")
    )
    absorbs = blood * share * 0.00536 * (oxygen * oxy + (1 - oxygen) * deoxy) + bilirubin * yellow * (FINE < 540)
    albedo = 1 / (1 + (absorbs + background) / (scattering * (FINE / 500) ** -1.3))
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


def matched(design, values, records=None, n=500, tones="reference", inputs=None):
    records = measured(skin(POPULATION)) if records is None else records
    return match_simulator(design.join(as_table(values)), records, np.arange(len(records)), n, tones, 0, inputs)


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
    assert (match.surface, match.passband, match.constrained, match.is_rough) == (0, 0, [], False)
    assert match.misfit.loc["all", "misfit"] < 0.05


@pytest.mark.parametrize(
    ("simulator", "reference", "cause", "words", "size"),
    [
        ({"blood": 0}, {}, "haemoglobin", "absorbs too little", None),
        ({}, {"bilirubin": 5e-5}, "another pigment", "absorbs too little", None),
        ({"shift": 4}, {}, "a wavelength shift", "too far to the blue", -4),
        ({"passband": 20}, {}, "the passband", "too blurred", -(20**2) / 8 / np.log(2)),
    ],
)
def test_a_planted_fault_is_named_with_its_sign_and_size(simulator, reference, cause, words, size):
    match = matched(DESIGN, skin(DESIGN, **simulator), measured(skin(POPULATION, **reference)))
    assert match.cause == cause
    assert words in match.diagnosis
    assert size is None or match.effects.loc[cause, "size"] == pytest.approx(size, rel=0.2)


@pytest.mark.parametrize(
    "values",
    [
        skin(DESIGN) * (1 - 0.2 * (WAVELENGTHS - 550) / 150),
        skin(DESIGN) * (1 + 0.1 * (np.abs(WAVELENGTHS - 640) < 25)),
        skin(DESIGN) * np.interp(WAVELENGTHS, [400, 420], [0.6, 1]),
        100 * (skin(DESIGN) / 100) ** 0.8,
        skin(DESIGN, background=1.5),
    ],
    ids=["tilt", "bump", "roll-off", "power law", "absorbs too much"],
)
def test_a_fault_of_no_known_kind_gets_no_cause(values):
    match = matched(DESIGN, values)
    assert (match.cause, match.diagnosis) == (None, None)
    assert match.misfit.loc["all", "misfit"] > 5 * match.misfit.loc["all", "emulator_error"]


def test_the_scores_conventions_are_added_and_are_no_fault():
    people = measured(skin(POPULATION, passband=13.7))  # a variance of 34
    match = matched(DESIGN, skin(DESIGN, surface=1), people)
    assert (match.surface, match.passband, match.cause) == (3, 34, None)
    assert_recovers(match)
    rerun = skin(match.parameters, surface=1)
    assert as_array(match.emulated) == pytest.approx(rerun, abs=0.2)
    assert as_array(match.correct(rerun)) == pytest.approx(skin(match.parameters, passband=13.7), abs=0.4)


def test_ranges_that_are_too_narrow_are_named_and_are_no_cause():
    design = spread(800, blood=(0.002, 0.008), melanin=(0.01, 0.1))
    match = matched(design, skin(design), measured(skin(spread(300, 1, bell=2))))
    assert (match.pressed["blood"], match.to_widen["blood"], match.cause) == ("upper", "upper", None)
    assert match.missing_tones == [TONES[2]]  # nobody in this population is darker still
    assert ((match.parameters >= design.min()) & (match.parameters <= design.max())).all(axis=None)


def test_a_physical_bound_is_not_offered_for_widening():
    match = matched(DESIGN, skin(DESIGN), measured(skin(POPULATION.assign(oxygen=1.1))))
    assert (match.pressed, match.to_widen) == ({"oxygen": "upper"}, {})


def test_constant_inert_and_huge_columns_and_failed_rows():
    rng = np.random.default_rng(0)
    design = DESIGN.assign(run=range(800), refraction=1.4, solver="diffusion", idle=1e20 * (1 + rng.random(800)))
    values = skin(design)
    values[::25, 4], design.loc[3, "melanin"] = np.nan, np.nan
    values[1::100] = rng.uniform(1, 99, (8, 31))
    match = matched(design.assign(photons=1e20), values)
    drawn = match.parameters
    assert_recovers(match)
    assert list(drawn) == [*RANGES, "refraction", "solver", "idle", "photons"]
    assert (match.undetermined, match.pressed, match.left_out) == (["idle"], {}, 41)
    assert (drawn[["refraction", "solver", "photons"]] == [1.4, "diffusion", 1e20]).all(axis=None)
    assert drawn["idle"].between(1e20, 2e20).all()


OUTPUTS = {
    "MI": melanin_index(skin(DESIGN)),
    "load": DESIGN["melanin"] * (1 - DESIGN["oxygen"]),
    "deoxygen": 1 - DESIGN["oxygen"],
    "seconds": skin(DESIGN).mean(axis=1) * np.random.default_rng(0).lognormal(0, 0.4, 800),
    "tone": tone_class(skin(DESIGN)).astype(str),
}


@pytest.mark.parametrize("name", OUTPUTS)
def test_a_saved_output_is_not_taken_for_a_parameter(name):
    with pytest.raises(skinsim.InputError, match=r"depend on each other.*--inputs"):
        matched(DESIGN.assign(**{name: OUTPUTS[name]}), skin(DESIGN))


def test_named_inputs_are_trusted_and_other_columns_are_ignored():
    match = matched(DESIGN.assign(**OUTPUTS), skin(DESIGN), inputs=[*RANGES, "deoxygen"])
    assert_recovers(match)
    assert list(match.parameters) == [*RANGES, "deoxygen"]
    assert (match.parameters["oxygen"] + match.parameters["deoxygen"]).to_numpy() == pytest.approx(1, abs=1e-3)


def test_only_columns_that_explain_the_spectra_are_parameters(faces, bioskin):
    assert list(parameters_of(bioskin)) == list(bioskin.columns[1:6])
    age = 40 + melanin_index(faces) / 3 + np.random.default_rng(0).normal(0, 10, len(faces))
    assert parameters_of(faces.assign(age=age)).columns.empty
    assert parameters_of(bioskin[:3]).columns.empty


@pytest.mark.parametrize(
    "obeys",
    [
        lambda p: 4 * p["melanin"] + p["oxygen"] <= 1,
        lambda p: p["melanin"] < 6 * p["blood"],
        lambda p: np.hypot(np.log(p["melanin"] / 0.07), np.log(p["blood"] / 0.012)) > 0.7,
        lambda p: ~p["scattering"].between(28, 38),
    ],
    ids=["sum", "ordering", "hole", "gap"],
)
def test_matched_sets_obey_what_every_run_obeys(obeys):
    design = spread(2000)
    design = design[obeys(design)].reset_index(drop=True)
    match = matched(design, skin(design))
    assert obeys(match.parameters).mean() >= 0.98 > 0.8 > obeys(POPULATION).mean()
    assert_recovers(match, names=[name for name in ("melanin", "blood") if name not in match.constrained])


@given(st.integers(0, 50), st.integers(1, 6))
def test_independent_parameters_have_no_void(seed, count):
    unit = np.random.default_rng(seed).random((600, count)) ** 3
    assert not Region(unit, np.zeros(count, bool)).bound.any()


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
    match = matched(design, skin(design))
    assert_recovers(match)
    assert match.misfit.loc["all", "emulator_error"] < 0.1


def test_monte_carlo_noise_is_measured_and_averaged_out():
    design = spread(2000)
    clean = matched(design, skin(design))
    match = matched(design, skin(design) + np.random.default_rng(0).normal(0, 1.2, (2000, 31)))
    assert match.noise == pytest.approx(1.2, rel=0.1)
    assert match.cause is None
    assert_recovers(match, names=["melanin", "blood"])
    assert (match.ranges["uncertainty"] > 2 * clean.ranges["uncertainty"]).all()


def test_a_region_where_the_simulator_fails_is_avoided():
    def fails(p):
        return (p["melanin"] * p["blood"] > 0.0012).to_numpy()

    design = spread(2000)
    match = matched(design, np.where(fails(design)[:, None], np.nan, skin(design)))
    assert fails(match.parameters).mean() < 0.02 < 0.3 < fails(POPULATION).mean()


def test_tones_come_in_the_mix_asked_for(faces):
    design = kubelka_munk.draw(1000)
    values, records = as_array(kubelka_munk.simulate(design, True)), as_array(faces)[::10]
    shares = pd.Series(tone_class(records)).value_counts(True, False)
    raised = shares.clip(0.05) / shares.clip(0.05).sum()
    for tones, mix in (("reference", shares), ("enough", raised), ("equal", [0.25] * 4)):
        match = matched(design, values, records, tones=tones)
        drawn = as_array(kubelka_munk.simulate(match.parameters, True)) + match.surface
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
    simulator = EmulatedSimulator(DESIGN.join(as_table(skin(DESIGN))))
    simulator.convert(1, 17)
    emulator, inverter, starts = simulator.emulator, simulator.inverter, simulator.runs
    targets = skin(spread(20, 5), shift=5, surface=2)
    steps = [emulator.predict(starts[:5] + step) - emulator.predict(starts[:5] - step) for step in 1e-3 * np.eye(4)]
    assert emulator.linearise(starts[:5])[1] == pytest.approx(np.stack(steps, axis=1) / 2e-3, abs=0.01)
    root = np.linalg.cholesky(inverter.penalty)
    for start, target, ours in zip(starts, targets, inverter.fit(targets, starts[:20]), strict=False):

        def residuals(point, start=start, target=target):
            return np.append(emulator.predict(point[None])[0] - target, (point - start) @ root)

        peer = least_squares(residuals, start.clip(0.01, 0.99), bounds=(0, 1), diff_step=1e-4)
        assert (residuals(ours) ** 2).sum() <= 1.01 * 2 * peer.cost


def test_an_emulated_simulator_recovers_parameters_within_their_sd():
    simulator = EmulatedSimulator(DESIGN.join(as_table(skin(DESIGN))))
    fitted = simulator.fit(skin(POPULATION) + np.random.default_rng(0).normal(0, 0.3, (150, 31)))
    assert fitted["misfit"].median() == pytest.approx(0.3, rel=0.15)
    for name in RANGES:
        assert np.std((fitted[name] - POPULATION[name]) / fitted[f"{name}_sd"]) == pytest.approx(1, abs=0.3)
    assert list(simulator.fit(np.empty((0, 31)))) == list(fitted)


def test_a_trial_scores_on_other_people_and_can_be_stored(tmp_path):
    reference = as_table(measured(skin(spread(800, 1, bell=4)))).assign(subject=np.arange(800) // 2)
    store = Checkpoints(tmp_path)
    first, again = (store.call("trial", skinsim.trial, skin, DESIGN, reference, 3) for _ in range(2))
    scores = first.scores.query("tone == 'all'").set_index("stage")["score"]
    assert scores["matched"] > scores["as sampled"] + 0.2
    assert scores["matched"] == pytest.approx(scores["real people"], abs=0.2)
    assert as_array(first.spectra) == pytest.approx(skin(first.match.parameters))
    assert first.held_out.mean() == 0.5 and (first.held_out[::2] == first.held_out[1::2]).all()
    assert store.reused == {"trial"} and again.scores.equals(first.scores)
    assert again.match.corrected.equals(first.match.corrected)
    with pytest.raises(skinsim.InputError, match="returned 799 spectra"):
        skinsim.trial(lambda p: skin(p)[1:], DESIGN, reference)


def test_a_large_misfit_gets_a_warning(tmp_path, caplog):
    as_table(skin(POPULATION)).to_csv(reference := tmp_path / "people.csv", index=False)
    assert skinsim.match(skin(DESIGN, blood=0), 50, parameters=DESIGN, reference=reference).is_rough
    assert "too much for its matched sets" in caplog.text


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
        (DESIGN.join(as_table(skin(DESIGN))), {"inputs": "melanin, blod"}, "no column 'blod'"),
        (DESIGN, {"alpha": 0.1}, "no effect on match"),
        (DESIGN, {"n": 0}, "whole number"),
        (DESIGN, {"tones": "dark"}, "enough, reference, equal"),
    ],
)
def test_refusals(table, options, cause):
    with pytest.raises(skinsim.InputError, match=cause):
        skinsim.match(table, **options)


def test_the_command_writes_parameters_that_can_be_run_and_corrected(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    design = DESIGN.assign(variant=np.resize(["", "+surface"], 800), solver="diffusion", MI=OUTPUTS["MI"])
    values = skin(design, surface=np.where(design[["variant"]] == "", 6, 4))
    design.rename(columns={"blood": "sample"}).join(as_table(values)).to_csv("runs.csv", index=False)
    people = skin(POPULATION, surface=np.resize([6, 4], (150, 1)))
    as_table(people).to_csv("people.csv", index=False)
    command, inputs = ["match", "runs.csv", "--reference", "people.csv"], "melanin,sample,oxygen,scattering,variant"
    assert main(command) == 2
    assert main([*command, "--inputs", inputs, "-o", "next.csv"]) == 0
    assert "Added:      no surface" in capsys.readouterr().out
    drawn = pd.read_csv("next.csv")
    assert set(drawn) == {*inputs.split(","), "solver"}
    assert drawn["variant"].isna().mean() == pytest.approx(0.5, abs=0.1)
    rerun = skin(drawn.rename(columns={"sample": "blood"}), surface=np.where(drawn[["variant"]].isna(), 6, 4))
    match = skinsim.match("runs.csv", inputs=inputs.split(","), reference="people.csv")
    assert match.correct(rerun, drawn)["correction_size"].median() < 0.1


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
