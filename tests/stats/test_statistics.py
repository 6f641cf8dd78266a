import numpy as np
import pytest
from arviz_stats.base import array_stats
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.signal import lfilter

from upcause.stats.convergence import agreement
from upcause.stats.density import add_intervals, add_points, density_basis, tabulate
from upcause.stats.dependence import NULL_DEVIATION, excess_between, rank_polynomials
from upcause.stats.hidden_cause import fit_hidden_cause
from upcause.stats.linalg import invert
from upcause.stats.serial import inflation, memory


def sticky_chains(flip, chains=4, draws=8192):
    return np.cumsum(np.random.default_rng(0).random((chains, draws)) < flip, axis=1) % 2


def judge(draws):
    return agreement(draws.reshape(len(draws), 16, -1, 1).mean(axis=2), draws.shape[1] // 16)


@pytest.mark.parametrize("flip", [0.3, 0.02, 0.0005])
def test_r_hat_matches_arviz(flip):
    draws = sticky_chains(flip).astype(float)
    assert judge(draws).r_hat[0] == pytest.approx(array_stats.rhat(draws, chain_axis=0, draw_axis=1, method="split"))


@pytest.mark.parametrize("flip", [0.3, 0.02])
def test_effective_sample_size_matches_that_of_a_two_state_chain(flip):
    draws = sticky_chains(flip, chains=32)
    assert judge(draws).effective_sample_size[0] == pytest.approx(draws.size * flip / (1 - flip), rel=0.2)


def test_a_constant_edge_has_converged_unless_the_chains_differ_on_it():
    assert judge(np.ones((4, 64))).r_hat[0] == 1
    assert judge(np.array([[0] * 64, [1] * 64])).r_hat[0] == np.inf


def test_the_unbent_density_is_the_standard_normal():
    log_density, mass = tabulate(density_basis(16), np.zeros(17))
    z = np.linspace(-2, 2, 50, dtype=np.float32)
    assert add_points(z, log_density, np.zeros_like(mass), np.empty_like(z)) == pytest.approx(
        stats.norm.logpdf(z).sum(), abs=0.05
    )
    lows, highs = np.array([-1e7, -0.3, 1.0]), np.array([-1.0, 0.4, 1e7])
    expected = np.log(stats.norm.cdf(highs) - stats.norm.cdf(lows)).sum()
    assert add_intervals(lows, highs, mass, np.zeros_like(mass), np.empty((2, 3))) == pytest.approx(expected, abs=0.01)


@given(st.integers(1, 12), st.integers(0, 999))
def test_the_inverse_matches_lapack(size, seed):
    matrix = np.cov(np.random.default_rng(seed).normal(size=(size, 30))).reshape(size, size)
    inverse, log_determinant = invert(matrix.copy())
    np.testing.assert_allclose(inverse, np.linalg.inv(matrix), atol=1e-9)
    assert log_determinant == pytest.approx(np.linalg.slogdet(matrix)[1])


def excess_dependence(first, second):
    return excess_between(rank_polynomials(first), rank_polynomials(second))


def test_excess_dependence_is_centred_under_independence_and_sees_a_ring():
    rng = np.random.default_rng(0)
    null = [excess_dependence(rng.standard_cauchy(300), rng.normal(size=300).round()) for _ in range(400)]
    assert np.mean(null) == pytest.approx(0, abs=0.5)
    assert np.std(null) == pytest.approx(NULL_DEVIATION, rel=0.15)
    angle = rng.uniform(0, 2 * np.pi, 300)
    assert excess_dependence(np.sin(angle), np.cos(angle)) > 50


@pytest.mark.parametrize("correlation", [0.5, 0.8, 0.95])
def test_memory_is_that_of_an_autoregression_either_way_round(correlation):
    series = lfilter([1], [1, -correlation], np.random.default_rng(0).normal(size=5000))
    assert memory(series) == memory(series[::-1]) == pytest.approx(correlation, abs=0.03)


def test_sorted_and_trending_rows_have_no_memory():
    for rng in np.random.default_rng(1).spawn(100):
        key = np.sort(rng.normal(size=rng.integers(30, 2000)))
        first, second = map(memory, key + 0.5 * rng.normal(size=(2, len(key))))
        assert (memory(key), inflation(first, second)) == (0, 1)


def test_inflation_is_the_variance_of_a_chance_correlation():
    first, second = (
        lfilter([1], [1, -own], np.random.default_rng(seed).normal(size=(400, 2000)))
        for seed, own in enumerate((0.8, 0.6))
    )
    correlations = [np.corrcoef(*pair)[0, 1] for pair in zip(first, second, strict=True)]
    assert 2000 * np.var(correlations) == pytest.approx(inflation(0.8, 0.6), rel=0.2)


def test_a_hidden_normal_cause_gains_the_mutual_information():
    hidden, first, second = np.random.default_rng(2).normal(size=(3, 20_000))
    fit = fit_hidden_cause(hidden + 0.5 * first, hidden + 0.5 * second)
    assert fit.gain == pytest.approx(-0.5 * np.log(1 - 0.8**2), abs=0.02)
    assert fit.misfit < 0.01
