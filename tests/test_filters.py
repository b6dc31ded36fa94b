import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.spatial.distance import mahalanobis
from sklearn.base import clone, is_outlier_detector
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, DotProduct
from sklearn.mixture import GaussianMixture
from sklearn.pipeline import make_pipeline

import skinsim
from skinsim.core.errors import InputError
from skinsim.core.shape import derivative, logit
from skinsim.core.spectra import BANDS, as_array, as_table
from skinsim.filters.registry import METHODS
from skinsim.fitting import unfitted_filter
from skinsim.models import heteroscedastic
from skinsim.settings import Settings


@pytest.fixture(scope="module", params=METHODS)
def detector(request, faces):
    return unfitted_filter(request.param, Settings()).fit(faces[::3])


@pytest.fixture(scope="module")
def mixed(faces, bioskin):
    return np.vstack([as_array(faces)[1::40], as_array(bioskin)[:200]])


def test_scikit_learn_contract(detector, faces, mixed):
    fresh = clone(detector)
    assert is_outlier_detector(fresh)
    with pytest.raises(NotFittedError):
        fresh.predict(mixed)
    assert fresh.set_params(**fresh.get_params()).fit(faces[::3]) is fresh
    assert repr(fresh) == repr(detector)
    decisions = detector.decision_function(mixed)
    assert np.array_equal(decisions, fresh.score_samples(mixed) - fresh.offset_)
    assert np.array_equal(make_pipeline(detector).predict(as_table(mixed)), np.where(decisions >= 0, 1, -1))
    assert (decisions[:-200] >= 0).mean() > 0.85 > 0.7 > (decisions[-200:] >= 0).mean()


@pytest.mark.parametrize("source", [np.random.default_rng, np.random.RandomState])
def test_a_random_generator_serves_as_the_random_state(detector, faces, mixed, source):
    if "random_state" not in detector.get_params():
        pytest.skip("nothing in it is random")
    assert clone(detector).set_params(random_state=source(0)).fit(faces[::20]).accepts(mixed[:-200]).mean() > 0.7


def test_only_the_default_filter_takes_fewer_bands(detector, mixed):
    table = as_table(mixed[:, 2:])
    for method in (detector.predict, detector.score_samples, detector.verdicts, detector.explain):
        if isinstance(detector, skinsim.CalibratedFilter):
            assert len(method(table)) == len(table)
        else:
            with pytest.raises(InputError, match=r"start at 420 nm.*all 31 bands"):
                method(table)
    for ambiguous in (mixed[:, 2:], as_table(mixed[:, 6:]), table.drop(columns="700")):
        with pytest.raises(InputError):
            detector.predict(ambiguous)


def test_explain_agrees_with_predict_and_gives_every_rejection_a_reason(detector, mixed):
    table, accepted = detector.explain(mixed), detector.predict(mixed) == 1
    assert list(table.columns[:5]) == ["id", "verdict", "reason", "melanin_index", "erythema_index"]
    assert np.array_equal(table["verdict"] == "accepted", accepted)
    assert np.array_equal(table["reason"] == "", accepted)
    assert list(table["verdict"]) == list(detector.verdicts(mixed))
    assert table["reason"][table["verdict"] == "rejected"].str.contains(" nm").all()
    assert detector.explain(mixed[:0]).empty


@given(st.sampled_from([0.0, -3.0, 100.0, 1e300, np.nan, np.inf, -np.inf]), st.integers(0, 30))
def test_an_impossible_value_is_never_accepted(detector, mixed, value, band):
    spoilt = mixed[:3].copy()
    spoilt[1, band] = value
    row = detector.explain(spoilt).iloc[1]
    assert row["verdict"] == ("rejected" if np.isfinite(value) else "invalid")
    assert row["reason"].endswith(f"at {BANDS[band]} nm")
    assert detector.score_samples(spoilt)[1] == -np.inf
    assert detector.score_samples(spoilt)[::2] == pytest.approx(detector.score_samples(mixed[:3:2]))


@given(st.integers(0, 390))
def test_a_verdict_does_not_depend_on_the_other_spectra(detector, mixed, row):
    alone, together = detector.explain(mixed[[row]], check_units=False).iloc[0], detector.explain(mixed).iloc[row]
    assert (alone["verdict"], alone["reason"]) == (together["verdict"], together["reason"])


def test_fractions_and_tiny_references_are_refused(detector, mixed):
    with pytest.raises(InputError, match="fractions"):
        detector.predict(mixed / 100)
    with pytest.raises(InputError, match=f"at least {detector.minimum_records}"):
        clone(detector).fit(mixed[:10])


def test_every_parameter_of_every_estimator_is_checked_in_fit(faces):
    kinds = [method.load() for method in METHODS.values()] + [skinsim.BVCM, skinsim.SkinGenerator]
    for kind in kinds:
        for name in kind().get_params(deep=False):
            for value in (-1, np.nan, "0.5"):
                with pytest.raises(InputError, match=name):
                    kind(**{name: value}).fit(faces[:200])


@pytest.mark.parametrize(
    "unfitted",
    [
        skinsim.PairwiseFilter(level=95),
        skinsim.RulesFilter(anchors=(400, 555)),
        skinsim.PointwiseFilter((0.9, 0.1)),
        skinsim.PCAGMMFilter(n_pcs=32),
        skinsim.PCAGMMFilter(n_components=500),
        skinsim.TwoStageFilter(model=skinsim.BVCM(boundary=0)),
    ],
)
def test_a_parameter_out_of_range_is_refused(faces, unfitted):
    with pytest.raises(InputError):
        unfitted.fit(faces[:200])


def test_numpy_values_serve_as_parameters(faces, mixed):
    ours = skinsim.RulesFilter([0, 1], np.array([400, 700]), np.float32(0.5)).fit(faces[:200])
    assert np.array_equal(
        ours.predict(mixed), skinsim.RulesFilter((0, 1), (400, 700), 0.5).fit(faces[:200]).predict(mixed)
    )


def test_the_users_columns_survive_a_clash_of_names(detector, mixed):
    table = as_table(mixed[:2]).assign(id=["007", "b"], verdict="mine", input_verdict="mine too").set_axis([7, 7])
    result = detector.explain(table)
    assert result[["id", "input_input_verdict", "input_verdict"]].iloc[0].tolist() == ["007", "mine", "mine too"]


def test_pointwise_and_rules_against_their_definitions(faces, mixed):
    low, high = np.quantile(as_array(faces), [0.001, 0.999], axis=0)
    rules = skinsim.RulesFilter().fit(faces)
    inside = ((low <= mixed) & (mixed <= high)).all(axis=1)
    assert np.array_equal(rules.pointwise_.accepts(mixed), inside)
    assert np.array_equal(rules.accepts(mixed), inside & rules.pairwise_.accepts(mixed))
    assert rules.pointwise_.accepts(np.array([low, high])).all()
    assert rules.pairwise_.offset_ == pytest.approx(stats.norm.interval(0.995)[0])


@pytest.mark.parametrize("pair", [("400", "700"), ("500", "550"), ("550", "600")])
def test_the_reduced_rank_gp_matches_an_exact_one(faces, pair):
    x, y = faces[list(pair)].to_numpy()[::20].T
    x, y = 2 * (x - x.min()) / np.ptp(x) - 1, stats.zscore(y)
    noise, grid = 0.05 * np.exp(x), np.linspace(-1.3, 1.3, 40)
    ours, at_grid = heteroscedastic.regress(heteroscedastic.features(x), y, noise), heteroscedastic.features(grid)

    def exact(length, amplitude):
        kernel = ConstantKernel(heteroscedastic.LINE_VARIANCE) * DotProduct(1) + amplitude**2 * RBF(length)
        return GaussianProcessRegressor(kernel, alpha=noise, optimizer=None).fit(x[:, None], y)

    rivals = [exact(length, size) for length in heteroscedastic.LENGTH_SCALES for size in heteroscedastic.AMPLITUDES]
    best = max(rivals, key=lambda gp: gp.log_marginal_likelihood_value_)
    mean, sd = best.predict(grid[:, None], return_std=True)
    assert at_grid @ ours.mean == pytest.approx(mean, abs=5e-3)
    assert np.sqrt(np.diag(at_grid @ ours.covariance @ at_grid.T)) == pytest.approx(sd, rel=0.02)


def test_the_pairwise_interval_follows_a_changing_spread():
    rng, x = np.random.default_rng(0), np.linspace(10, 50, 6000)
    mean, sd = 20 + x + 5 * np.sin(x / 8), 0.3 + (x / 35) ** 2
    values = np.full((len(x), 31), 30.0)
    values[:, 0], values[:, -1] = x, mean + sd * rng.standard_normal(len(x))
    rule = skinsim.PairwiseFilter(anchors=(400, 700)).fit(values)
    values[:, -1] = mean + 2 * sd
    assert rule.explain(values)["pairwise_distance"][200:-200].to_numpy() == pytest.approx(2, abs=0.2)


@pytest.mark.parametrize("on_slopes", [False, True])
def test_pca_gmm_against_scikit_learn(faces, mixed, on_slopes):
    features = derivative if on_slopes else as_array
    pca = PCA(3).fit(features(faces))
    mixture = GaussianMixture(4, random_state=0).fit(pca.transform(features(faces)))
    squares = [
        min(mahalanobis(point, *component) for component in zip(mixture.means_, mixture.precisions_, strict=True)) ** 2
        for point in pca.transform(features(mixed))
    ]
    ours = skinsim.PCAGMMFilter(3, 4, derivative=on_slopes).fit(faces)
    assert np.array_equal(ours.accepts(mixed), squares <= stats.chi2(3).ppf(0.95))


def test_stage_two_against_dense_algebra(faces, mixed):
    detector = skinsim.TwoStageFilter().fit(faces)
    covariance = np.linalg.inv(detector.model_.precision_)
    residual = (logit(mixed) - logit(detector.model_.population(mixed)))[-1]
    distance = np.sqrt(residual @ np.linalg.solve(covariance, residual))
    assert detector.explain(mixed)["stage2_distance"].iloc[-1] == pytest.approx(distance)
    gain = np.linalg.solve(covariance[1:, 1:], covariance[1:, 0])
    given_the_rest = (residual[0] - gain @ residual[1:]) / np.sqrt(covariance[0, 0] - gain @ covariance[1:, 0])
    assert detector.departures(mixed)[-1, 0] == pytest.approx(given_the_rest)


def test_the_published_generator_conditions_its_mixture(faces):
    generator = skinsim.PublishedGenerator(skinsim.TwoStageFilter().fit(faces))
    free = pd.DataFrame(generator.sample_indices(400_000, random_state=0))
    given = pd.DataFrame(generator.sample_indices(20_000, melanin=50, random_state=1))
    assert given[0].to_numpy() == pytest.approx(50)
    assert stats.ks_2samp(given[1], free[1][free[0].between(49.5, 50.5)]).pvalue > 0.01
    with pytest.raises(InputError, match="outside"):
        generator.sample(1, melanin=200)
