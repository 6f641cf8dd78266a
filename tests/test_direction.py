import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.signal import lfilter

import upcause


def pair(kind, seed, rows=1000):
    """The cause, and then the effect."""
    simulation = upcause.simulate(kind, variables=2, rows=rows, seed=seed)
    return [simulation.data[name] for name in next(iter(simulation.graph.edges))]


@pytest.mark.parametrize("kind", ["linear", "additive", "pnl", "heteroscedastic"])
def test_the_cause_is_found_and_discover_never_disagrees(kind):
    pairs = [pair(kind, seed) for seed in range(700, 720)]
    answers = [upcause.direction(*columns) for columns in pairs]
    assert sum(answer.probability > 0.5 for answer in answers) >= 19
    assert sum(answer.verdict == "x->y" for answer in answers) >= 12
    for answer, columns in zip(answers, pairs, strict=True):
        edges = upcause.discover(np.column_stack(columns)).edge_probabilities.to_numpy()
        assert answer.verdict != "y->x"
        assert answer.verdict != "x->y" or edges[0, 1] > edges[1, 0]


@pytest.mark.parametrize("kind", ["linear-gaussian", "distorted-gaussian"])
@pytest.mark.parametrize("rows", [200, 20_000])
def test_gaussian_pairs_are_undecided(kind, rows):
    assert [upcause.direction(*pair(kind, seed, rows)).verdict for seed in range(700, 720)].count("undecided") >= 19


def test_unrelated_columns_are_independent_and_a_ring_is_not():
    rngs = np.random.default_rng(0).spawn(40)
    verdicts = [upcause.direction(rng.exponential(size=300), rng.poisson(3, 300)).verdict for rng in rngs]
    assert verdicts.count("independent") >= 38
    angle = rngs[0].uniform(0, 2 * np.pi, 500)
    assert upcause.direction(np.sin(angle), np.cos(angle)).verdict != "independent"


def test_two_random_walks_get_no_arrow():
    for rng in np.random.default_rng(1).spawn(10):
        answer = upcause.direction(*lfilter([1], [1, -0.99], rng.normal(size=(2, 1000))))
        assert "->" not in answer.verdict
        assert "time series" in repr(answer)


@given(
    arrays(
        float, st.tuples(st.just(2), st.integers(10, 60)), elements=st.floats(-1e6, 1e6) | st.sampled_from([0.0, 1.0])
    )
)
def test_swapping_gives_exactly_the_complement(columns):
    try:
        forward = upcause.direction(*columns)
    except upcause.InputError:
        return
    backward = upcause.direction(*columns[::-1])
    assert forward.probability == 1 - backward.probability
    assert backward.probability == 1 - forward.probability
    assert 0 < forward.probability < 1


def test_units_signs_and_the_order_of_rows_change_nothing():
    x, y = (column.round(1).to_numpy() for column in pair("pnl", 3, 400))
    order, expected = np.argsort(y), upcause.direction(x, y).probability
    assert upcause.direction(5 - 1e30 * x[order], 1e-9 * y[order]).probability == pytest.approx(expected, abs=1e-3)


def test_a_column_and_its_copy_are_undecided():
    x = np.random.default_rng(2).exponential(size=200)
    assert (upcause.direction(x, 3 * x + 1).probability, upcause.direction(x, np.log(x)).verdict) == (0.5, "undecided")


def test_the_plot_shows_both_fits_under_the_columns_names():
    cause, effect = pair("pnl", 4)
    figure = upcause.direction(
        cause.rename("$dose"), pd.Series(effect > 0, name="cured").map({True: "yes", False: "no"})
    ).plot()
    assert [axes.get_title().split(":")[0] for axes in figure.axes] == ["$dose → cured", "cured → $dose", "", ""]
    figure.canvas.draw()
