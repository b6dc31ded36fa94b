"""The figures that the README and the docs give for the default filter, each held to within its sampling error."""

import numpy as np
import pytest

import skinsim
from examples import kubelka_munk
from skinsim.core.colorimetry import colour
from skinsim.core.indices import TONES, tone_class
from skinsim.core.people import assign_folds, people
from skinsim.core.shape import is_clean
from skinsim.core.spectra import BANDS, as_array, as_table
from skinsim.data.reference import load_earth_materials, load_nist
from skinsim.evaluation.baselines import AblatedFilter
from skinsim.evaluation.fakes import wavelength_shift
from skinsim.evaluation.impostors import BENT_CURVES, SMOOTH_CURVES
from skinsim.evaluation.validation import cross_validate

NOISE, CURVES = (0.1, 0.3, 0.5, 1, 1.5), BENT_CURVES | SMOOTH_CURVES


def colour_samples():
    """Measured paints, plastics, textiles and plants that ship with colour-science, in percent.

    They are the CIE 2017 fidelity samples less its two of real skin, the CQS samples and a ColorChecker.
    """
    fidelity = colour.quality.cfi2017.load_TCS_CIE2017(colour.SpectralShape(380, 780, 5)).to_sds()
    samples = [
        *(sample for number, sample in enumerate(fidelity, 1) if number not in (15, 18)),
        *colour.quality.SDS_VS["NIST CQS 9.0"].values(),
        *colour.SDS_COLOURCHECKERS["BabelColor Average"].values(),
    ]
    return 100 * np.array([np.interp(skinsim.WAVELENGTHS, sample.wavelengths, sample.values) for sample in samples])


@pytest.fixture(scope="module")
def skin(issa):
    return issa[is_clean(issa, 5)]


@pytest.fixture(scope="module", params=[0, 1])
def verdicts(request, issa, skin):
    seed, rng = request.param, np.random.default_rng(request.param)
    sample = skin.sample(frac=1, random_state=seed)
    sample = sample.groupby(tone_class(sample)).head(500)
    real, values, earth = as_array(skin), as_array(sample), as_array(load_earth_materials())
    brightness = values.mean(axis=1) / real.mean()
    of_all = {f"noise {sd}": real + rng.normal(0, sd, real.shape) for sd in NOISE}
    of_all |= {f"fakes {size}": skinsim.make_fakes(real, amplitude=size, seed=rng) for size in (1, 0.5)}
    of_sample = {name: curve(values) for name, curve in CURVES.items()}
    of_sample["scaled fakes"] = skinsim.make_fakes(values, amplitude=brightness / 2, seed=rng)
    of_sample["two steps"] = skinsim.impostors.two_steps(values)
    of_sample["shifted"] = wavelength_shift(values, 1, rng)

    trials = {"real": skin, "uncleaned": issa}
    for source, made in ((skin, of_all), (sample, of_sample)):
        trials |= {name: as_table(spectra).set_axis(source.index) for name, spectra in made.items()}
    light_earth = earth[skinsim.melanin_index(earth) < 75]
    outside = {"NIST": load_nist(), "earth": as_table(earth), "samples": as_table(colour_samples())}
    outside["bloodless"] = kubelka_munk.simulate(kubelka_munk.draw(2000, seed).assign(blood=0.0), surface=True)[BANDS]
    outside["noisy earth"] = as_table(light_earth + rng.normal(0, 0.3, light_earth.shape))
    for sets, names in ((trials, ("real", "fakes 1")), (outside, ("NIST", "earth"))):
        sets |= {f"{name} from {BANDS[n]}": sets[name].drop(columns=BANDS[:n]) for name in names for n in (2, 5)}
    folds = assign_folds(people(issa), 5, seed)
    return cross_validate(skinsim.CalibratedFilter(random_state=seed), issa, folds, trials, outside)


def shares(verdicts, *groups, verdict="accepted"):
    return verdicts["verdict"].eq(verdict).groupby([verdicts[name] for name in ("set", *groups)]).mean()


def test_real_skin_is_accepted_at_every_tone_and_site(verdicts):
    overall = shares(verdicts)
    assert overall[["real", "uncleaned"]].tolist() == pytest.approx([0.97, 0.96], abs=0.005)
    assert shares(verdicts, "tone")["real"].min() == pytest.approx(0.935, abs=0.02)
    assert shares(verdicts, "site")["real"].min() == pytest.approx(0.92, abs=0.015)
    assert overall["NIST"] >= 0.96


def test_an_unseen_labs_skin_is_accepted(issa, skin):
    """The whole `AblatedFilter` is the default filter, less its calibration for fewer bands."""
    labs = shares(cross_validate(AblatedFilter(), issa, issa["lab"], {"real": skin}), "lab")
    assert labs.mean() == pytest.approx(0.967, abs=0.007)
    assert labs.min() == pytest.approx(0.92, abs=0.02)


def test_noise_withholds_a_verdict_rather_than_rejecting_skin(verdicts):
    overall = shares(verdicts)
    assert overall[["noise 0.3", "noise 0.5", "noise 1.5"]].tolist() == pytest.approx([0.935, 0.9, 0], abs=0.01)
    assert shares(verdicts, "tone", verdict="rejected")[[f"noise {sd}" for sd in NOISE]].max() <= 0.08
    assert shares(verdicts, verdict="rejected")["noisy earth"] >= 0.92


def test_what_is_not_skin_is_not(verdicts):
    overall, by_tone = shares(verdicts), shares(verdicts, "tone")
    assert by_tone[[*CURVES, "fakes 1", "samples"]].max() <= 0.01
    assert overall["earth"] <= 0.004 and by_tone["earth", TONES[-1]] <= 0.015
    assert by_tone["shifted"].max() <= 0.02 and by_tone["bloodless"].max() <= 0.03
    assert overall["fakes 1"] <= 0.001 and overall["fakes 0.5"] <= 0.05
    assert by_tone["scaled fakes"].max() <= 0.07 + 0.015  # the standard error among the darkest tone's records


def test_the_stated_limits_are_true(verdicts):
    assert shares(verdicts, "tone")["two steps"].tolist() == pytest.approx([0.41, 0.71, 0.9, 0.93], abs=0.06)
    assert shares(verdicts, "tone", verdict="undecided")["noise 0.3", TONES[-1]] == pytest.approx(0.67, abs=0.07)


@pytest.mark.parametrize("start", [420, 450])
def test_fewer_bands_cost_little(verdicts, start):
    overall = shares(verdicts)
    real, nist, earth, fakes = (overall[f"{name} from {start}"] for name in ("real", "NIST", "earth", "fakes 1"))
    assert real == pytest.approx(0.96, abs=0.006) and nist >= 0.94
    assert max(earth, fakes) <= 0.005
