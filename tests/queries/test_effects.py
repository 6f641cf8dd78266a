import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit

import upcause
from upcause.queries.interventions import adjustment_sets

NOISE = np.random.default_rng(0).uniform(-1.5, 1.5, (4, 2000))


def world(dose=None):
    """In units far from standard ones."""
    age = NOISE[0]
    dose = np.tanh(2 * age) + NOISE[1] if dose is None else np.full(2000, (dose - 50) / 10)
    level = dose + 0.3 * dose**2 + 0.5 * NOISE[2]
    pain = np.exp(0.3 * (2 * age - level - 0.5 * dose + 0.5 * NOISE[3]))
    return pd.DataFrame({"age": 40 + 10 * age, "dose": 50 + 10 * dose, "level": level, "pain": 100 * pain})


@pytest.fixture(scope="module")
def result():
    return upcause.discover(world())


def test_the_effect_is_that_of_an_experiment(result):
    effect, truth = result.effect("dose", "pain", 40, 60), (world(60) - world(40))["pain"].mean()
    assert effect.mean == pytest.approx(truth, rel=0.06)
    assert effect.low < effect.mean < effect.high
    assert effect.high - effect.low < 0.2 * abs(truth)
    direct = (world()["pain"] * np.exp(0.015 * (world()["dose"] - 50))).mean() * (np.exp(-0.15) - np.exp(0.15))
    assert effect.direct.mean == pytest.approx(direct, rel=0.2)
    assert effect.adjustment_set == ("age",)
    assert effect.probability_of_no_effect < 0.02
    assert not effect.outside_data
    assert effect == result.effect("dose", "pain", 40, 60)


def test_an_effect_does_not_run_backwards(result):
    effect = result.effect("pain", "age")
    assert (effect.low, effect.high) == (0, 0)
    assert effect.probability_of_no_effect > 0.95


def test_the_curve_and_new_rows_follow_the_experiment(result):
    curve = result.dose_response("dose", "pain", [35, 50, 65, 200])
    np.testing.assert_allclose(curve["mean"][:3], [world(dose)["pain"].mean() for dose in (35, 50, 65)], rtol=0.05)
    assert list(curve["outside_data"]) == [False, False, False, True]
    rows = result.intervene({"dose": 60}, n=4000)
    assert list(rows.columns) == list(result.names)
    np.testing.assert_allclose(rows.quantile([0.1, 0.5, 0.9]), world(60).quantile([0.1, 0.5, 0.9]), rtol=0.1)
    with pytest.warns(UserWarning, match="outside the data"):
        assert np.isfinite(result.intervene({"dose": 500}, n=50)).all(axis=None)


@settings(max_examples=10)
@given(st.integers(0, 1999))
def test_a_counterfactual_keeps_its_rows_noises(result, row):
    seen = world().loc[row]
    np.testing.assert_allclose(
        result.counterfactual(row, {"dose": 55}).median(), world(55).loc[row], rtol=0.1, atol=0.15
    )
    np.testing.assert_allclose(result.counterfactual(seen, {"dose": seen["dose"] + 1e-9}, n=20), [seen] * 20, atol=1e-3)


def test_an_undecided_link_gives_an_interval_from_nothing_to_the_slope():
    cause, noise = np.random.default_rng(1).normal(size=(2, 1000))
    effect = upcause.discover(np.c_[cause, 0.8 * cause + noise]).effect("x0", "x1", 0, 1)
    assert effect.probability_of_no_effect == pytest.approx(0.5, abs=0.07)
    assert effect.low == 0
    assert 0.7 < effect.if_any.low < np.polyfit(cause, 0.8 * cause + noise, 1)[0] < effect.if_any.high < 0.95


@pytest.mark.parametrize("options", [{"model": "gaussian"}, {"method": "direct-lingam"}])
def test_linear_methods_give_the_interval_of_least_squares(options):
    z, x, y = np.random.default_rng(2).uniform(-1, 1, (3, 400))
    table = pd.DataFrame({"z": z, "x": z + x, "y": 2 * (z + x) - 3 * z + y})
    effect = upcause.discover(table, knowledge=upcause.Knowledge(tiers=[["z"], ["x"], ["y"]]), **options).effect(
        "x", "y", 0, 1
    )
    design = np.c_[table[["x", "z"]], np.ones(400)]
    weights, squares = np.linalg.lstsq(design, table["y"])[:2]
    error = np.sqrt(squares[0] / 397 * np.linalg.inv(design.T @ design)[0, 0])
    np.testing.assert_allclose(
        [effect.low, effect.mean, effect.high], weights[0] + error * np.array([-1.645, 0, 1.645]), atol=0.3 * error
    )


@pytest.mark.parametrize("model", ["auto", "discrete"])
def test_an_effect_between_flags_is_the_back_door_formula(model):
    draws = np.random.default_rng(3).random((3, 4000))
    old = draws[0] < 0.4
    treated = draws[1] < np.where(old, 0.8, 0.3)
    cured = draws[2] < 0.5 + 0.3 * treated - 0.4 * old
    table = pd.DataFrame(
        {"old": old, "arm": np.where(treated, "drug", "placebo"), "cured": np.where(cured, "Yes", "No")}
    )
    result = upcause.discover(table, model=model, knowledge=upcause.Knowledge(tiers=[["old"], ["arm"], ["cured"]]))
    effect = result.effect("arm", "cured", "placebo", "drug")
    expected = sum(
        np.mean(old == own) * (cured[(old == own) & treated].mean() - cured[(old == own) & ~treated].mean())
        for own in (0, 1)
    )
    assert (effect.level, effect.mean) == ("Yes", pytest.approx(expected, abs=0.025))
    assert 0.03 < effect.high - effect.low < 0.09
    assert set(result.intervene({"arm": "drug"})["cured"]) == {"Yes", "No"}


@pytest.mark.parametrize("amount", [lambda rng: rng.poisson(10, 1500), lambda rng: rng.gamma(4, 2.5, 1500)])
def test_an_outcome_that_is_often_zero_has_two_parts(amount):
    rng = np.random.default_rng(6)
    x = rng.uniform(-3, 3, 1500)
    table = pd.DataFrame({"x": x, "y": (rng.random(1500) < expit(x)) * amount(rng)})
    result = upcause.discover(table, knowledge=upcause.Knowledge(required=[("x", "y")]))
    assert result.effect("x", "y", -1, 1).mean == pytest.approx(10 * (expit(1) - expit(-1)), rel=0.15)
    assert (result.intervene({"x": 0})["y"] == 0).mean() == pytest.approx(0.5, abs=0.08)
    np.testing.assert_allclose(result.counterfactual(3, {"x": x[3] + 1e-9})["y"], table["y"][3], atol=1e-3)


def test_a_line_for_a_flag_is_read_as_its_probability():
    x, draws = np.random.default_rng(7).random((2, 2000))
    table = pd.DataFrame({"x": x, "y": draws < 0.2 + 0.5 * x})
    result = upcause.discover(table, model="gaussian", knowledge=upcause.Knowledge(required=[("x", "y")]))
    assert result.effect("x", "y", 0, 1).mean == pytest.approx(0.5, abs=0.08)
    assert result.effect("x", "y", 0, 1, level=False).mean == pytest.approx(-0.5, abs=0.08)


def test_a_number_that_is_not_among_the_listed_ones_is_refused():
    rng = np.random.default_rng(8)
    result = upcause.discover(
        pd.DataFrame({"x": rng.choice([1, 2, 5, 10], 50), "y": rng.normal(size=50)}), kinds={"x": [1, 2, 5, 10]}
    )
    with pytest.raises(upcause.InputError, match="cannot be 3"):
        result.intervene({"x": 3})


def test_rows_of_an_experiment_do_not_pass_for_natural_ones():
    a, b, c = np.random.default_rng(4).normal(size=(3, 1000))
    is_set = np.arange(1000) % 20 > 0
    b = np.where(is_set & (np.arange(1000) % 2 == 0), 5 + b, a + b)
    targets = np.where(is_set, np.where(np.arange(1000) % 2 == 0, "b", "a"), "")
    result = upcause.discover(pd.DataFrame({"a": a, "b": b, "c": b + c, "set": targets}), interventions="set")
    assert result.effect("a", "c", 0, 1).mean == pytest.approx(1, abs=0.15)
    assert result.intervene({"a": 0})["c"].mean() == pytest.approx(0, abs=0.3)


@given(st.integers(0, 9999))
def test_an_adjustment_set_closes_every_back_door(seed):
    import networkx as nx

    graph = np.triu(np.random.default_rng(seed).random((8, 8)) < 0.3, 1)
    adjusted = set(np.flatnonzero(adjustment_sets(graph[None], 3, 6)[0]))
    graph[3] = False
    assert nx.is_d_separator(nx.DiGraph(graph), 3, 6, adjusted)


def test_the_hub_of_a_star_is_the_first_experiment():
    noise = np.random.default_rng(5).normal(size=(500, 7))
    noise[:, 1:4] += noise[:, :1]
    noise[:, 5] += noise[:, 4]
    ranked = upcause.discover(noise, model="gaussian").next_experiments(3)
    assert ranked["variable"][0] == "x0"
    assert ranked["variable"][1] in ("x4", "x5")
    np.testing.assert_allclose(ranked["bits"], [2, 1, 0], atol=0.4)
    assert list(ranked["settles"]) == [3, 1, 0]


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda result: result.effect("Dose", "pain"), "Did you mean 'dose'"),
        (lambda result: result.effect("dose", "dose"), "two different columns"),
        (lambda result: result.effect("dose", "pain", "much", 2), "cannot be 'much'"),
        (lambda result: result.effect("dose", "pain", np.nan, 2), "a finite number"),
        (lambda result: result.intervene(["dose"]), "must be like"),
        (lambda result: result.counterfactual(5000, {"dose": 50}), "None of the rows"),
        (lambda result: result.counterfactual({"age": 3}, {"dose": 50}), "lacks 'dose', 'level', 'pain'"),
    ],
)
def test_bad_questions_are_named(result, ask, message):
    with pytest.raises(upcause.InputError, match=message):
        ask(result)
