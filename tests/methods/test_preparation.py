import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from softsense_trainer.methods.papers.preparation import (
    MinMax,
    grubbs_limit,
    grubbs_outliers,
    select_inputs,
)
from tests.support.strictness import warnings_fail


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_grubbs_limits_match_the_published_tables():
    assert [round(grubbs_limit(count), 3) for count in (10, 140)] == [2.290, 3.495]


def textbook_grubbs(values):
    rest, dropped = list(values), []
    while len(rest) >= 3 and np.ptp(rest) > 0:
        distances = np.abs(rest - np.mean(rest))
        if distances.max() / np.std(rest, ddof=1) <= grubbs_limit(len(rest)):
            break
        dropped.append(rest.pop(distances.argmax()))
    return sorted(dropped)


@settings(max_examples=150)
@given(st.integers(0, 10**6), st.integers(1, 60), st.sampled_from([0.1, 1, 3, 40]), st.booleans())
def test_grubbs_rejects_what_the_textbook_loop_rejects(seed, count, skew, two_sided):
    rng = np.random.default_rng(seed)
    values = rng.lognormal(0, skew, count) * rng.choice([-1 if two_sided else 1, 1], count)
    outliers = grubbs_outliers(values[:, None])
    assert sorted(each.value for each in outliers) == textbook_grubbs(values)
    assert all(values[each.row] == each.value for each in outliers)


def test_grubbs_names_row_column_and_value_and_skips_a_constant(rng):
    table = np.column_stack([np.full(50, 0.1), rng.random(50), 1e9 + rng.random(50)])
    table[7, 1], table[9, 1], table[3, 2] = 1e30, 9, 0
    assert grubbs_outliers(table) == [(3, 2, 0), (7, 1, 1e30), (9, 1, 9)]


def test_pca_drops_a_lone_driver_that_relevance_keeps(rng):
    x = np.column_stack(
        [rng.normal(size=(200, 1)) + rng.normal(0, 0.2, (200, 8)), rng.random((200, 2))]
    )
    assert select_inputs(x, x[:, 9], "pca", 6).max() < 8
    assert 9 in select_inputs(x, x[:, 9], "relevance", 6)


def test_relevance_finds_falling_curved_and_on_off_inputs_in_any_unit(rng):
    x = rng.uniform(-1, 1, (400, 8))
    x[:, 0], x[:, 6] = 3, x[:, 6] > 0
    y = -x[:, 1] + 2 * x[:, 4] ** 2 + x[:, 6]
    assert select_inputs(x * 10.0 ** np.arange(8), y, "relevance", 3).tolist() == [1, 4, 6]


@warnings_fail
@pytest.mark.parametrize("selector", ["pca", "relevance"])
def test_a_constant_input_is_chosen_last(selector, rng):
    x = np.column_stack([np.full(30, 0.1), rng.random((30, 2))])
    assert select_inputs(x, x.sum(axis=1), selector, 2).tolist() == [1, 2]


@pytest.mark.parametrize("low", [-1, 0])
def test_min_max_fills_its_range_does_not_clip_and_inverts(low):
    columns = np.array([[10, 0.3], [30, 0.1 + 0.2], [20, 0.3]])
    scale = MinMax.fit(columns, low)
    assert scale.scale(columns) == pytest.approx(np.array([[low, 0], [1, 0], [(low + 1) / 2, 0]]))
    assert scale.scale(np.array([50, 7])) == pytest.approx([2 - low, 0])
    assert scale.unscale(scale.scale(columns)) == pytest.approx(columns)
