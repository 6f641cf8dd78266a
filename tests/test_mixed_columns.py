"""Categories, context and missing cells, from the table to the graph."""

import numpy as np
import pandas as pd
import pytest

import upcause
from upcause import metrics


def links(result):
    return {frozenset(pair) for pair in result.edges().query("adjacency >= 0.5")[["cause", "effect"]].to_numpy()}


@pytest.mark.parametrize("count", [3, 20])
def test_categories_explain_what_they_cause(count):
    rng = np.random.default_rng(count)
    site, (first, second, alone) = rng.integers(count, size=1000), rng.normal(size=(3, 1000))
    shifts = rng.permutation(np.linspace(-2, 2, count))
    table = pd.DataFrame({"site": [f"site {code}" for code in site], "a": shifts[site] + first, "alone": alone})
    table["b"] = (shifts + rng.normal(size=count))[site] + second
    result = upcause.discover(table)
    assert links(result) == {frozenset({"site", "a"}), frozenset({"site", "b"})}
    assert result.edge_probabilities["site"].max() < 0.9
    as_context = upcause.discover(table.assign(site=site), context="site")
    assert not as_context.edge_probabilities["site"].any()
    assert (as_context.edge_probabilities.loc["site", ["a", "b"]] > 0.9).all()


def test_categories_can_be_effects():
    rng = np.random.default_rng(0)
    a, b, alone = rng.normal(size=(3, 1500))
    choice = np.argmax(np.c_[2 * a, 2 * b, -a - b] + rng.gumbel(size=(1500, 3)), axis=1)
    result = upcause.discover(
        pd.DataFrame({"a": a, "b": b, "alone": alone, "way": np.array(["car", "bus", "foot"])[choice]})
    )
    assert set(result.graph.edges) == {("a", "way"), ("b", "way")}

    def share(dose):
        return np.mean(np.exp(2 * dose) / (np.exp(2 * dose) + np.exp(2 * b) + np.exp(-dose - b)))

    assert result.effect("a", "way", -1, 1, level="Car").if_any.mean == pytest.approx(share(1) - share(-1), abs=0.06)
    assert (result.intervene({"a": 1})["way"] == "car").mean() == pytest.approx(share(1), abs=0.07)
    with pytest.raises(upcause.InputError, match="which have no mean"):
        result.effect("a", "way")


def test_unrelated_categories_get_no_links():
    rng = np.random.default_rng(1)
    table = pd.DataFrame({f"k{count}": rng.choice(list("abcdefghijkl")[:count], 400) for count in (3, 5, 12)})
    assert not links(
        upcause.discover(table.assign(x=rng.normal(size=400), rare=rng.choice(list("abc"), 400, p=[0.98, 0.01, 0.01])))
    )


def test_methods_without_categories_set_them_aside_unless_they_were_declared():
    table = upcause.simulate(variables=3, rows=60).data.assign(site=list("abc") * 20)
    assert "'site' is set aside" in upcause.discover(table, model="gaussian").diagnostics.notices[0]
    with pytest.raises(upcause.InputError, match=r"'site' holds categories.*\"auto\""):
        upcause.discover(table, method="direct-lingam", context="site")


@pytest.mark.parametrize(("kind", "options"), [("pnl", {}), ("linear", {"method": "direct-lingam"})])
def test_missing_cells_cost_no_rows_and_few_edges(kind, options):
    simulation = upcause.simulate(kind, variables=6, seed=3)
    result = upcause.discover(simulation.data.mask(np.random.default_rng(0).random((1000, 6)) < 0.1), **options)
    assert result.run.rows == 1000
    assert metrics.shd(simulation.graph, result.graph) <= 1
    assert "are filled in" in result.diagnostics.notices[0]


def test_a_flag_stays_a_flag_when_lines_fill_it_in():
    rng = np.random.default_rng(4)
    x = rng.random(1000)
    flag = pd.array(rng.random(1000) < 0.2 + 0.5 * x, dtype="boolean")
    flag[rng.random(1000) < 0.2] = pd.NA
    required = upcause.Knowledge(required=[("x", "flag")])
    result = upcause.discover(pd.DataFrame({"x": x, "flag": flag}), model="gaussian", knowledge=required)
    assert result.effect("x", "flag", 0, 1).mean == pytest.approx(0.5, abs=0.15)


def test_filling_in_invents_no_links_and_ignores_the_order():
    rng = np.random.default_rng(2)
    table = (
        pd.DataFrame(rng.normal(size=(400, 4))).assign(k=rng.choice(list("abc"), 400)).mask(rng.random((400, 5)) < 0.3)
    )
    result = upcause.discover(table)
    assert not links(result)
    shuffled = upcause.discover(table.iloc[::-1, ::-1]).edge_probabilities.iloc[::-1, ::-1]
    np.testing.assert_allclose(shuffled, result.edge_probabilities, atol=0.02)


def test_cells_that_are_missing_by_a_known_cause_leave_its_effect_unbiased():
    cause, noise = np.random.default_rng(3).uniform(-2, 2, (2, 1500))
    effect = np.where((cause > 0) & (np.arange(1500) % 3 > 0), np.nan, cause + 0.5 * noise)
    curve = upcause.discover(pd.DataFrame({"x": cause, "y": effect})).dose_response("x", "y", [-1, 1])
    np.testing.assert_allclose(curve["mean"], [-1, 1], atol=0.15)
