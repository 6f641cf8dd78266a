import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from upcause import InputError
from upcause.data.artefacts import without_artefacts
from upcause.data.intake import as_table

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(RNG.normal(size=(40, 3)), columns=["a", "b", "c"])


@pytest.mark.parametrize(
    "convert", [pd.DataFrame.convert_dtypes, lambda frame: frame.astype(str), pl.from_pandas, pa.table]
)
def test_frames_of_every_library(convert):
    table = as_table(convert(FRAME))
    assert table.names == ("a", "b", "c")
    np.testing.assert_array_equal(table.values, FRAME)


def test_array_columns_are_numbered():
    assert as_table(FRAME.to_numpy()).names == as_table(FRAME.to_numpy().tolist()).names == ("x0", "x1", "x2")


def test_kinds_are_inferred():
    grades = pd.Categorical(["low", "high", "mid", "mid"] * 10, ["low", "mid", "high"], ordered=True)
    table = as_table(
        FRAME[["a"]].assign(grade=grades, smoker=["Yes", "no", "NO ", "yes", "no"] * 8, flag=FRAME["b"] > 0)
    )
    assert table.kinds == ("continuous", "ordinal", "binary", "binary")
    np.testing.assert_array_equal(table.values[:4, 1:3], [[0, 1], [2, 0], [1, 0], [1, 1]])


@pytest.mark.parametrize(
    ("column", "reason"),
    [
        (7, "is constant"),
        (np.nan, "is empty"),
        (RNG.permutation(40), "numbers the rows"),
        (pd.date_range("2020-01-01", periods=40), "holds dates"),
        (pd.period_range("2020-01", periods=40, freq="M"), "holds dates"),
        (["1 May 2020", "2 May 2020", "3 June 2020", "4 June 2020"] * 10, "holds dates"),
        ([f"remark {row}" for row in range(40)], "holds free text"),
        (FRAME["a"].where(FRAME.index < 6), "only 6 of 40 rows"),
        (FRAME["a"] - 2 * FRAME["c"], "follows exactly from 'a', 'c'"),
    ],
)
def test_unusable_columns_are_set_aside_by_name(column, reason):
    table = as_table(FRAME.assign(extra=column))
    assert table.names == ("a", "b", "c")
    assert "'extra'" in table.notices[0]
    assert reason in table.notices[0]


def test_ranks_and_tight_relations_are_kept():
    assert len(as_table(FRAME.rank()).names) == 3
    assert len(as_table(FRAME.assign(d=FRAME["a"] + 1e-4 * RNG.normal(size=40))).names) == 4


def test_rows_are_dropped_for_their_gaps_only_if_they_are_few():
    few, many = (as_table(FRAME.assign(c=FRAME["c"][:known])) for known in (39, 10))
    assert (len(few.values), few.missing.sum()) == (39, 0)
    assert (len(many.values), many.missing.sum()) == (40, 30)


def test_kinds_can_be_overridden():
    frame = FRAME[["a"]].assign(
        site=[3, 1, 2, 7] * 10, dose=["High", "low", "mid ", None, "low"] * 8, visits=RNG.poisson(30, 40)
    )
    assert as_table(frame).kinds == ("continuous", "ordinal", "categorical", "count")
    table = as_table(frame, kinds={"site": "categorical", "dose": ["low", "mid", "high"], "visits": "continuous"})
    assert table.kinds == ("continuous", "categorical", "ordinal", "continuous")
    assert table.levels[1:3] == ((1, 2, 3, 7), ("low", "mid", "high"))
    np.testing.assert_array_equal(table.values[:3, 2], [2, 0, 1])


def test_categories_under_other_names_are_used_once():
    table = as_table(FRAME.assign(site=list("abcd") * 10, code=[4, 1, 9, 2] * 10))
    assert table.names == ("a", "b", "c", "site")
    assert "'code' is set aside: it follows exactly from 'site'" in table.notices[0]


def test_equal_rows_that_chance_explains_all_count():
    table = as_table(RNG.integers(3, size=(500, 4)))
    assert len(without_artefacts(table).values) == 500


def test_a_common_outcome_is_no_copy():
    spending = (RNG.random((300, 1)) < 0.4) * RNG.lognormal(size=(300, 30))
    assert len(without_artefacts(as_table(spending)).values) == 300


def test_a_column_beside_its_logarithm_is_used_once():
    income, other, noise = RNG.lognormal(size=(3, 200))
    frame = pd.DataFrame({"income": income, "other": other, "log": -np.log(income), "tight": other + 1e-5 * noise})
    table = without_artefacts(as_table(frame))
    assert table.names == ("income", "other", "tight")
    assert "'log' is set aside: it is a monotone function of 'income'" in table.notices[0]


def test_a_wild_cell_keeps_only_its_rank():
    frame = FRAME.copy()
    frame.loc[3, "a"], frame.loc[5, "b"] = 9999, -9999
    table = without_artefacts(as_table(frame, missing=[]))
    assert np.abs(table.values).max() < 4
    np.testing.assert_array_equal(pd.DataFrame(table.values).rank(), frame.rank())
    assert "9999 in column 'a'" in table.notices[0]


def test_none_is_a_category_among_words_and_years_are_data():
    table = as_table(
        FRAME.assign(treatment=["none", "drug"] * 20, sign=["+", "-", "-", "+"] * 10, year=range(1980, 2020))
    )
    assert table.values.shape == (40, 6)


def test_interventions_give_each_column_its_own_rows():
    table = as_table(FRAME.assign(target=["a", "a; c", "None", None, ["b"]] * 8), interventions="target", exclude="c")
    np.testing.assert_array_equal(table.observed[:5], [[0, 1], [0, 1], [1, 1], [1, 1], [1, 0]])


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (np.zeros(10), {}, "rows and columns"),
        (FRAME, {"kinds": {"a": "fuzzy"}}, "cannot be of the kind 'fuzzy'"),
        (FRAME, {"kinds": {"a": "binary"}}, "it has 40 values"),
        (FRAME.assign(d=list("xyzw") * 10), {"kinds": {"d": "ordinal"}}, "List its values in order"),
        (FRAME.assign(d=list("xyzw") * 10), {"kinds": {"d": list("xyz")}}, "holds 'w' in row 3"),
        (42, {}, "not a table"),
        ("absent.csv", {}, "Cannot read 'absent.csv'"),
        (np.zeros((5, 2001)), {}, "limit is 2,000"),
        (np.broadcast_to(0.0, (60_000_000, 2)), {}, "limit is 50,000,000"),
        (FRAME.assign(target="a"), {"interventions": "target"}, "'a' is set from outside in nearly every row"),
        (FRAME.assign(target="z"), {"interventions": "target"}, "names 'z', which is not a column"),
    ],
)
def test_bad_tables_name_the_cause(source, options, message):
    with pytest.raises(InputError, match=message):
        as_table(source, **options)


@pytest.mark.parametrize(
    "steps", [RNG.exponential(size=(2, 300)), RNG.poisson(2, (2, 300)), RNG.gamma(4, size=(2, 9000))]
)
@pytest.mark.parametrize("is_shuffled", [False, True])
def test_running_totals_are_no_functions_of_one_another(steps, is_shuffled):
    rng, rows = np.random.default_rng(0), steps.shape[1]
    frame = pd.DataFrame(steps.cumsum(axis=1).T, columns=["a", "b"]).assign(other=rng.normal(size=rows))
    frame = frame.sample(frac=1, random_state=0) if is_shuffled else frame.assign(day=1000 + np.arange(rows))
    table = without_artefacts(as_table(frame))
    assert table.names == tuple(frame.columns)
    assert is_shuffled or "as running totals do" in table.notices[0]


@pytest.mark.parametrize(
    "curve", [np.log, lambda x: np.log(x).round(2), lambda x: np.sqrt(x).round(1), lambda x: 1 / x, lambda x: x**2]
)
@pytest.mark.parametrize("digits", [0, 12])
@pytest.mark.parametrize("rows", [150, 5000])
def test_a_curve_of_a_column_is_set_aside_in_sorted_rows_too(curve, digits, rows):
    rng = np.random.default_rng(0)
    values = np.sort(rng.uniform(18, 90, rows)).round(digits)
    table = without_artefacts(as_table(pd.DataFrame({"x": values, "other": rng.normal(size=rows), "y": curve(values)})))
    assert table.names == ("x", "other")


def test_a_columns_percentiles_are_set_aside():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 2)))
    assert without_artefacts(as_table(frame.assign(percentile=frame[0].rank(pct=True)))).names == (0, 1)


@pytest.mark.parametrize(
    ("column", "options", "message"),
    [
        ([f"site {row % 60}" for row in range(400)], {"context": "d"}, "up to 50 groups, and has 60 values"),
        (np.arange(400) % 80, {"context": "d"}, "up to 50 groups, and has 80 values"),
        (np.arange(400) % 80 / 10, {"context": "d"}, "up to 50 groups, and has 80 values"),
        ("north", {"context": "d"}, "'d' is constant"),
        (np.where(np.arange(400) < 9, np.arange(400), np.nan), {"kinds": {"d": "count"}}, "in only 9 of 400 rows"),
        (lambda frame: frame["a"] + frame["b"], {"kinds": {"d": "continuous"}}, "'d' follows exactly"),
        (lambda frame: np.exp(frame["a"]), {"kinds": {"d": "continuous"}}, "'d' is a monotone function"),
    ],
)
def test_a_declared_column_is_refused_and_never_set_aside(column, options, message):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 3)), columns=list("abc")).assign(d=column)
    with pytest.raises(InputError, match=message):
        without_artefacts(as_table(frame, **options))
    assert as_table(frame, **options, exclude="d").names == ("a", "b", "c")


def test_context_stays_beside_its_other_name_and_may_be_an_amount():
    assert as_table(FRAME.assign(name=list("abcd") * 10, site=[4, 1, 9, 2] * 10), context="site").names[-1] == "site"
    frame = pd.DataFrame(RNG.normal(size=(400, 2)), columns=["a", "heat"]).assign(age=np.arange(400) % 80)
    table = as_table(frame, context=["heat", "age"], kinds={"age": "continuous"})
    assert table.kinds == ("continuous",) * 3


def test_a_row_of_totals_is_refused():
    frame = FRAME.abs().assign(site=["north", "south"] * 20)
    frame.loc[40] = [*frame[["a", "b"]].sum(), np.nan, "Total"]
    with pytest.raises(InputError, match="last row holds the totals"):
        as_table(frame)
