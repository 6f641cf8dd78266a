import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.decomposition import FastICA

import upcause
from upcause.data.scaling import standardise
from upcause.demixing.lingam.direct import direct_order
from upcause.demixing.lingam.ica import unmix
from upcause.demixing.regression import Regression, gram_of
from upcause.runtime.progress import Deadline

METHODS = ["direct-lingam", "ica-lingam"]


def entropy(sample):
    sample = sample / sample.std()
    return (
        -79.047 * (np.log(np.cosh(sample)).mean() - 0.37457) ** 2
        - 7.4129 * (sample * np.exp(-(sample**2) / 2)).mean() ** 2
    )


def order_by_comparing_every_pair(values):
    """DirectLiNGAM as published, without any shortcut."""
    columns, order = dict(enumerate(standardise(values).T)), []

    def residual(effect, cause):
        return effect - cause * (effect @ cause) / (cause @ cause)

    def fault(one):
        x, others = columns[one], [columns[other] for other in columns if other != one]
        ratios = [entropy(y) + entropy(residual(x, y)) - entropy(x) - entropy(residual(y, x)) for y in others]
        return np.sum(np.minimum(ratios, 0) ** 2)

    while columns:
        order.append(min(columns, key=fault))
        source = columns.pop(order[-1])
        columns = {index: residual(column, source) for index, column in columns.items()}
    return order


@pytest.fixture(scope="module")
def in_units():
    rng = np.random.default_rng(0)
    dose = 100 + 50 * rng.uniform(size=3000)
    level = 7 + 0.002 * dose - 0.02 * rng.exponential(size=3000)
    pain = -300 * level + 0.5 * dose + 5 * rng.laplace(size=3000)
    table = pd.DataFrame({"pain": pain, "dose": dose, "other": rng.uniform(size=3000), "level": level})
    return table.set_axis([f"row {number}" for number in range(3000)])


@given(st.integers(0, 999), st.integers(2, 9), st.sampled_from(["linear", "linear-gaussian", "pnl"]))
def test_lazy_comparisons_give_the_published_order(seed, variables, kind):
    values = upcause.simulate(kind, variables=variables, rows=1100, seed=seed).data.to_numpy()
    order, settled = direct_order(standardise(values), np.zeros((variables, variables), bool), Deadline())
    assert order.tolist() == order_by_comparing_every_pair(values)
    assert settled == variables


def test_the_components_are_those_of_scikit_learn():
    values = upcause.simulate("linear", variables=6, rows=5000).data.to_numpy()
    unmixing, settled = unmix(values, 200, np.random.default_rng(0), Deadline())
    theirs = FastICA(whiten="unit-variance", random_state=0).fit_transform(values)
    assert settled
    assert np.abs((values @ unmixing.T).T @ theirs / len(values)).max(axis=1).min() > 0.995


@given(st.integers(0, 999), st.integers(1, 3), st.sets(st.integers(0, 4)))
def test_toggle_gains_equal_refitting(seed, width, parents):
    rng = np.random.default_rng(seed)
    features = rng.normal(size=(5 * width, 60)) + rng.normal(size=60)
    response = features[0] + rng.normal(size=60)

    def log_likelihood(chosen):
        design = features.reshape(5, width, 60)[sorted(chosen)].reshape(-1, 60).T
        return -30 * np.log(np.sum((response - design @ np.linalg.lstsq(design, response)[0]) ** 2))

    regression = Regression(gram_of(features), width, np.array(sorted(parents), dtype=np.int64))
    expected = [log_likelihood(parents ^ {variable}) - log_likelihood(parents) for variable in range(5)]
    np.testing.assert_allclose(
        regression.toggle_gains(features @ response, response @ response, 60), expected, atol=1e-6
    )


@pytest.mark.parametrize("method", METHODS)
def test_coefficients_and_noises_are_in_the_tables_units(method, in_units):
    table = in_units.copy()
    table.loc["row 5", "other"] = np.nan
    mechanisms = upcause.discover(table, method=method).mechanisms
    expected = pd.DataFrame(0.0, table.columns, table.columns)
    expected.loc["dose", "level"], expected.loc["level", "pain"], expected.loc["dose", "pain"] = 0.002, -300, 0.5
    pd.testing.assert_frame_equal(mechanisms.coefficients, expected, rtol=0.08)
    by_hand = table.dropna() - table.dropna() @ mechanisms.coefficients
    pd.testing.assert_frame_equal(mechanisms.noises, by_hand - mechanisms.intercepts)
    np.testing.assert_allclose(mechanisms.intercepts, by_hand.mean())
    assert [name for name in mechanisms.causal_order if name != "other"] == ["dose", "level", "pain"]
    assert "level = 0.002" in repr(mechanisms)


@pytest.mark.parametrize("method", METHODS)
def test_forty_variables_are_recovered(method):
    simulation = upcause.simulate("linear", variables=40, rows=2000, seed=1)
    result = upcause.discover(simulation.data, method=method)
    assert upcause.metrics.shd(simulation.graph, result.graph) <= 2
    assert result.diagnostics.converged


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("kind", ["linear-gaussian", "pnl"])
def test_no_link_is_directed_where_lingam_cannot_tell(method, kind):
    for seed in range(5):
        links = upcause.discover(upcause.simulate(kind, variables=6, rows=2000, seed=seed).data, method=method).edges()
        assert len(links)
        assert "directed" not in set(links["status"])


@pytest.mark.parametrize("method", METHODS)
def test_a_forbidden_edge_leaves_room_for_its_reverse(method, in_units):
    result = upcause.discover(in_units, method=method, knowledge=upcause.Knowledge(tiers=[["level"], ["dose"]]))
    assert result.graph.has_edge("level", "dose")


def test_jax_stays_unimported():
    program = (
        "import sys, upcause; table = upcause.simulate('linear', variables=3).data\n"
        "for method in 'direct-lingam', 'ica-lingam': upcause.discover(table, method=method, bootstrap=2)\n"
        "upcause.independence_test(table.x0, table.x1); upcause.DeepPNL(); sys.exit('jax' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0


def test_codes_for_missing_and_copied_rows_invent_no_edge():
    rng = np.random.default_rng(0)
    chain = np.cumsum(rng.uniform(size=(600, 3)), axis=1)
    chain[:5, 1] = -999
    result = upcause.discover(chain, method="direct-lingam")
    assert set(result.graph.edges) == {("x0", "x1"), ("x1", "x2")}
    assert "5 of 600 rows are left out" in str(result.diagnostics)
    assert not upcause.discover(np.tile(rng.uniform(size=(200, 5)), (5, 1)), method="direct-lingam").graph.edges


def test_a_shock_that_passes_down_a_chain_is_kept():
    chain = np.cumsum(np.random.default_rng(34).standard_cauchy((1000, 3)), axis=1)
    assert upcause.discover(chain, method="direct-lingam").mechanisms.causal_order == ["x0", "x1", "x2"]
