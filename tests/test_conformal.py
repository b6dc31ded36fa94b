import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from skinsim.models.conformal import beyond_the_others, local_quantiles, p_value_table, tone_kernels


def p_values(scores, person, new):
    ranked, table = p_value_table(scores, person)
    return table[np.searchsorted(ranked, new, side="right")]


@given(st.lists(st.lists(st.integers(-5, 5), min_size=1, max_size=5), min_size=1), st.integers(-6, 6))
def test_p_value_follows_its_definition_with_ties(groups, new):
    person = np.repeat(np.arange(len(groups)), [len(group) for group in groups])
    expected = (1 + sum(np.mean(np.array(group) <= new) for group in groups)) / (len(groups) + 1)
    assert p_values(np.concatenate(groups), person, new) == pytest.approx(expected)


def test_valid_for_a_new_person_where_pooling_records_is_not():
    """People with many records score higher here, so weighting by record sets the threshold too high."""
    rng, alpha, count = np.random.default_rng(0), 0.1, 40
    by_person, by_record = [], []
    for _ in range(3000):
        sizes = rng.choice([1, 2, 12], count + 1)
        person = np.repeat(np.arange(count + 1), sizes)
        scores = rng.normal(sizes / 6)[person] + rng.normal(0, 0.5, len(person))
        old, new = scores[person < count], scores[person == count]
        by_person.append(np.mean(p_values(old, person[person < count], new) <= alpha))
        by_record.append(np.mean(p_values(old, np.arange(len(old)), new) <= alpha))
    assert alpha - 2 / (count + 1) <= np.mean(by_person) <= alpha
    assert np.mean(by_record) > 2 * alpha


@given(st.lists(st.integers(0, 20), min_size=4, max_size=30), st.integers(2, 4))
def test_beyond_the_others_matches_leaving_each_person_out(tones, count):
    tones, person = np.array(tones), np.arange(len(tones)) % count
    others = [tones[person != one] for one in person]
    expected = [not rest.min() <= tone <= rest.max() for tone, rest in zip(tones, others, strict=True)]
    assert list(beyond_the_others(tones, person)) == expected


def test_local_quantiles_follow_a_known_trend():
    rng = np.random.default_rng(0)
    tones, knots = rng.uniform(0, 100, 100_000), np.array([20.0, 50, 80])
    scores = rng.normal(tones / 50, 1 + tones / 100)
    expected = stats.norm(knots / 50, 1 + knots / 100).ppf([[0.05], [0.5]])
    kernels = tone_kernels(tones, np.arange(len(tones)), knots)
    assert local_quantiles(scores, kernels, 0.05) == pytest.approx(expected, abs=0.1)
