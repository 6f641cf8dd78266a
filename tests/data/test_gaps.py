"""Which cells are gaps, and which rows may go for them."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import upcause
from upcause import InputError, read_table
from upcause.data.intake import as_table, numbers_of

RNG = np.random.default_rng(0)
ROWS = 400
BASE = pd.DataFrame(RNG.normal(size=(ROWS, 2)), columns=["a", "b"])
GAPS = np.arange(ROWS) % 10 == 3
COLUMNS = {
    "rating": RNG.integers(1, 6, ROWS),
    "flag": RNG.integers(0, 2, ROWS),
    "age": RNG.integers(18, 86, ROWS),
    "income": RNG.lognormal(10, 1, ROWS).round(),
    "score": RNG.normal(size=ROWS),
    "likert": RNG.integers(-2, 3, ROWS),
    "design": RNG.choice([3, 4, 8], ROWS),
    "loss": -RNG.random(ROWS),
    "acidity": 9 + RNG.random(ROWS),
}


def last_column(table):
    return np.where(table.missing[:, -1], np.nan, table.values[:, -1])


def cells(table):
    return [
        None if gap else cell
        for cell, gap in zip(table.decode(-1, table.values[:, -1]), table.missing[:, -1], strict=True)
    ]


@pytest.mark.parametrize(
    ("name", "codes"),
    [
        *(("rating", [code]) for code in (-999, -99, 999, 9999, 99, 9, -9)),
        ("rating", [97, 98, 99]),
        ("rating", [-999, 999]),
        ("flag", [-9, -8, -7]),
        *(("rating", [code]) for code in (88, 998, -888)),
        *(("likert", [code]) for code in (-999, 999)),
        ("design", [999]),
        ("score", [99999.9]),
        ("score", [-999.25]),
        ("age", [99]),
        ("age", [777, 999]),
        ("income", [-999]),
        ("income", [9999999]),
        ("score", [-999.9]),
        ("loss", [999]),
        ("acidity", [999]),
        ("score", [-9999, 9999]),
    ],
)
@pytest.mark.parametrize("form", [float, str, np.float32])
def test_codes_far_from_the_other_values_are_gaps(name, codes, form):
    coded = np.where(GAPS, np.resize(np.repeat(codes, 10), ROWS), COLUMNS[name])
    table = as_table(BASE.assign(c=coded.astype(form)))
    np.testing.assert_allclose(last_column(table), np.where(GAPS, np.nan, COLUMNS[name]), rtol=1e-6)
    assert table.kinds[-1] == as_table(BASE.assign(c=COLUMNS[name])).kinds[-1]
    assert all(f"code {code} in column 'c'" in " ".join(table.notices) for code in codes)


@pytest.mark.parametrize(
    "values",
    [
        RNG.integers(40, 100, ROWS),
        RNG.choice([92, 95, 99], ROWS),
        RNG.choice([9, 19, 29, 49, 199, 999], ROWS),
        RNG.choice([0, 1, 3, 9], ROWS),
        RNG.choice([0, 999], ROWS),
        RNG.integers(-9, 10, ROWS),
        RNG.integers(-9, 31, ROWS),
        *(RNG.choice(own, ROWS) for own in ([1, 2, 3, 6, 9], [9, 29, 99], [10, 25, 50, 99], [-9, 4, 20, 37])),
        np.append(RNG.poisson(1, ROWS - 1), 9),
        np.append(RNG.normal(0, 2000, ROWS - 1).round(), -999),
    ],
)
def test_real_nines_stay(values):
    np.testing.assert_array_equal(last_column(as_table(BASE.assign(c=values))), values)


def test_missing_settles_it_either_way(tmp_path):
    frame = BASE.assign(b=np.where(GAPS, -999, BASE["b"]), c=np.where(GAPS, 0, COLUMNS["rating"]))
    frame.to_csv(path := tmp_path / "table.csv", index=False)
    for missing, gappy in [(None, "b"), ([], ""), (0, "c"), (["-999", 0], "bc"), ({"c": 0}, "bc"), ({"b": []}, "")]:
        for table in as_table(frame, missing=missing), as_table(read_table(path, missing=missing)):
            np.testing.assert_array_equal(table.missing, GAPS[:, None] & [name in gappy for name in "abc"])
    words = np.where(GAPS, "Refused ", COLUMNS["age"].astype(str))
    np.testing.assert_array_equal(as_table(BASE.assign(c=words), missing="refused").missing[:, -1], GAPS)
    with pytest.raises(InputError, match="missing names 'd'"):
        as_table(frame, missing={"d": 0})
    with pytest.raises(InputError, match="`missing` must be like"):
        as_table(frame, missing=False)


@pytest.mark.parametrize(("name", "kind"), [("flag", "binary"), ("age", "count"), ("rating", [1, 2, 3, 4, 5])])
def test_a_declared_kind_allows_for_codes(name, kind):
    table = as_table(BASE.assign(c=np.where(GAPS, -999, COLUMNS[name])), kinds={"c": kind})
    np.testing.assert_array_equal(table.missing[:, -1], GAPS)


def test_codes_neither_bias_an_effect_nor_make_a_link():
    rng = np.random.default_rng(1)
    treated, (noise, first, second) = rng.integers(2, size=1000), rng.normal(size=(3, 1000))
    frame = pd.DataFrame({"treated": treated, "y": 0.8 * treated + noise, "u": first, "v": second})
    frame.loc[rng.random(1000) < 0.05, "y"] = -999
    frame.loc[rng.random(1000) < 0.1, ["u", "v"]] = 9999
    result = upcause.discover(frame, knowledge=upcause.Knowledge(required=[("treated", "y")]))
    assert result.effect("treated", "y").mean == pytest.approx(0.8, abs=0.15)
    assert result.edges().query("adjacency > 0.5")["effect"].tolist() == ["y"]
    answer = upcause.direction(frame["u"], frame["v"])
    assert (answer.verdict, "code 9999 in columns 'u', 'v'" in answer.notices[0]) == ("independent", True)
    assert upcause.direction(frame["u"], frame["v"], missing=[]).verdict != "independent"
    with pytest.warns(UserWarning, match="code 9999"):
        assert upcause.independence_test(frame["u"], frame["v"]).p_value > 0.01


@pytest.mark.parametrize(
    ("words", "is_value"),
    [
        (["EU", "APAC", "NA"], True),
        (["Ca", "K", "Mg", "Na"], True),
        (["***", "**", "*"], True),
        (["male", "female", "NA"], False),
        (["M", "F", "NA"], False),
        (["YES", "NO", "NA"], False),
        (["EU", "APAC", "N/A"], False),
        (["red", "green", "blue", "*"], False),
    ],
)
def test_a_mark_of_a_gap_is_a_value_among_its_like(words, is_value, tmp_path):
    column = np.resize(words, ROWS).tolist()
    BASE.assign(c=column).to_csv(path := tmp_path / "table.csv", index=False)
    for table in as_table(BASE.assign(c=column)), as_table(path):
        assert cells(table) == [None if cell == words[-1] and not is_value else cell for cell in column]
        assert f"is read as a {'value' if is_value else 'gap'}" in table.notices[0]
    assert cells(as_table(path, kinds={"c": words})) == cells(as_table(path, missing=[])) == column
    assert cells(as_table(BASE.assign(c=pd.Categorical(column)))) == column
    for source in path, BASE.assign(c=pd.Categorical(column)):
        assert cells(as_table(source, missing=words[-1])) == [None if cell == words[-1] else cell for cell in column]


def test_rows_with_a_gap_stay_if_they_hold_the_deaths():
    rng = np.random.default_rng(2)
    drug = rng.integers(2, size=6000)
    died = rng.random(6000) < 0.06 - 0.04 * drug
    pressure = np.where(died & (rng.random(6000) < 0.9), np.nan, rng.normal(120, 15, 6000))
    frame = pd.DataFrame({"drug": drug, "died": died, "pressure": pressure})
    result = upcause.discover(frame, knowledge=upcause.Knowledge(tiers=[["drug"], ["died", "pressure"]]))
    assert result.run.rows == 6000
    assert result.effect("drug", "died").mean == pytest.approx(
        died[drug == 1].mean() - died[drug == 0].mean(), abs=0.005
    )


@given(st.integers(0, 10_000), st.integers(1, 25), st.floats(0, 3))
def test_the_rows_left_out_move_no_correlation(seed, count, selectivity):
    rng = np.random.default_rng(seed)
    x, noise, other = rng.standard_t(5, (3, 1000))
    frame = pd.DataFrame({"x": x, "y": 0.3 * x + noise, "rare": 1.0 * (x + rng.normal(size=1000) > 3)})
    other[np.argsort(selectivity * np.abs(x) + rng.normal(size=1000))[-count:]] = np.nan
    table = as_table(frame.assign(other=other))
    assert np.abs(np.corrcoef(table.values[:, :3].T) - frame.corr().to_numpy()).max() < 0.5 / np.sqrt(1000)


def test_flags_that_differ_only_in_rows_with_a_gap_both_stay():
    flag = COLUMNS["flag"]
    table = as_table(BASE.assign(b=BASE["b"].mask(GAPS), ill=flag, admitted=np.where(GAPS, 1, flag)))
    assert table.names == ("a", "b", "ill", "admitted")


@pytest.mark.parametrize("measure", [lambda z: 10 + z, np.exp])
def test_cells_beyond_a_limit_stand_for_their_interval(measure):
    values = measure(np.random.default_rng(3).normal(size=ROWS))
    low, high = np.quantile(values, [0.25, 0.9]).round(2)
    texts = np.select([values < low, values > high], [f"<{low}", f"> {high}"], values.round(4).astype(str))
    table = as_table(BASE.assign(c=texts))
    assert table.kinds[-1] == "continuous"
    for beyond in values < low, values > high:
        [shared] = np.unique(table.values[beyond, -1])
        assert shared == pytest.approx(values[beyond].mean(), abs=0.25 * values.std())
    assert table.values[values < low, -1].max() < low < high < table.values[values > high, -1].min()


def test_limits_as_laboratories_write_them(tmp_path):
    values = RNG.lognormal(1.3, 0.5, ROWS).round(1)
    expected = as_table(BASE.assign(c=np.where(values < 2.9, "<2.9", values.astype(str)))).values
    for below, unit in ("< 2.9", ""), ("≤2.9", ""), ("<2.9", " mg/L"), ("<LOD", ""):
        frame = BASE.assign(c=[(below if value < 2.9 else str(value)) + unit for value in values])
        (path := tmp_path / "table.csv").write_text(frame.to_csv(index=False, sep=";").replace(".", ","), "utf-8")
        np.testing.assert_allclose(as_table(path).values, expected)
    counts = as_table(BASE.assign(c=np.resize(["<1", "1", "2", "3", ">3"], ROWS)))
    assert counts.values[:5, -1].tolist() == [0, 1, 2, 3, 4]
    for bands in ["<18", "18-64", ">64"], ["<=50K", ">50K"], ["<5", ">5"]:
        assert set(as_table(BASE.assign(c=np.resize(bands, ROWS))).levels[-1]) == set(bands)


def test_a_detection_limit_costs_neither_the_graph_nor_the_effect():
    rng = np.random.default_rng(4)
    dose, soil = rng.uniform(-1, 1, (2, 1500))
    lead = 3.5 + dose + soil + rng.normal(0, 0.5, 1500)
    frame = pd.DataFrame({"dose": dose, "soil": soil, "lead": np.where(lead < 2.9, "<2.9", lead.round(3).astype(str))})
    result = upcause.discover(frame)
    assert set(result.graph.edges) == {("dose", "lead"), ("soil", "lead")}
    assert result.effect("dose", "lead", -0.5, 0.5).mean == pytest.approx(1, abs=0.12)


def test_a_censored_cause_still_separates_its_effects():
    rng = np.random.default_rng(5)
    lead, first, second = rng.uniform(-1, 1, (3, 1000))
    frame = pd.DataFrame({"a": lead + 0.3 * first, "b": lead + 0.3 * second})
    result = upcause.discover(frame.assign(lead=np.where(lead < -0.4, "<-0.4", lead.astype(str))))
    assert set(result.graph.edges) == {("lead", "a"), ("lead", "b")}
    assert not any("missing cells" in notice for notice in result.diagnostics.notices)


@given(st.integers(-12, 1), st.integers(2, 120), st.sampled_from([None, -999, 9999]))
def test_no_value_of_an_unbroken_scale_is_taken_for_a_code(least, most, code):
    values = np.resize(np.arange(least, most + 1.0), ROWS)
    table = as_table(BASE.assign(c=np.where(GAPS & bool(code), code or 0, values)))
    np.testing.assert_array_equal(table.missing[:, -1], GAPS & bool(code))


def test_codes_among_categories_are_gaps_too():
    coded = np.where(GAPS, -999, COLUMNS["rating"])
    words = np.where(GAPS, "-999", np.array(["no", "yes"])[COLUMNS["flag"]])
    for column in pd.Categorical(coded), pd.Categorical(coded, ordered=True), words:
        np.testing.assert_array_equal(as_table(BASE.assign(c=column)).missing[:, -1], GAPS)
        assert not as_table(BASE.assign(c=column), missing=[]).missing.any()


def test_na_is_a_gap_in_a_table_that_writes_its_gaps_so_but_not_among_regions(tmp_path):
    strain, regions = np.where(GAPS, "NA", np.resize(["WT", "KO"], ROWS)), np.resize(["Europe", "Asia", "NA"], ROWS)
    BASE.assign(b=BASE["b"].mask(GAPS), strain=strain).to_csv(tmp_path / "r.csv", index=False, na_rep="NA")
    np.testing.assert_array_equal(as_table(tmp_path / "r.csv").missing[:, -1], GAPS)
    table = as_table(BASE.assign(strain=strain, region=regions))
    assert table.levels[2:] == (("KO", "WT"), ("Asia", "Europe", "NA"))


def test_a_column_that_is_recoded_after_reading_keeps_its_values(tmp_path):
    BASE.assign(c=COLUMNS["rating"] - 1).to_csv(tmp_path / "table.csv", index=False)
    frame = read_table(tmp_path / "table.csv", missing=0).assign(c=COLUMNS["flag"])
    np.testing.assert_array_equal(last_column(as_table(frame)), COLUMNS["flag"])


@pytest.mark.parametrize("digits", [0, 3])
def test_limits_that_differ_by_laboratory_make_no_link(digits):
    rng = np.random.default_rng(6)
    lab, values = rng.integers(2, size=1000), 2 ** rng.normal(0, 1.5, 1000).round(digits)
    limits = np.where(lab, 1, 0.25)
    frame = pd.DataFrame(
        {"lab": lab, "y": np.where(values <= limits, np.char.add("<=", limits.astype(str)), values.astype(str))}
    )
    assert upcause.discover(frame, context="lab").edge_probabilities.loc["lab", "y"] < 0.5
    assert upcause.direction(frame["lab"], frame["y"]).verdict == "independent"


@pytest.mark.parametrize("seed", range(5))
def test_censoring_directs_no_link_of_a_gaussian_chain(seed):
    rng = np.random.default_rng(seed)
    first, second, third = 5 + rng.normal(size=(3, 1000)).cumsum(axis=0)
    frame = pd.DataFrame({"a": first, "b": np.where(second < 5, "<5", second.astype(str)), "c": third})
    assert "directed" not in set(upcause.discover(frame).edges()["status"])


def test_held_out_rows_take_no_guess_for_a_censored_cell():
    with pytest.raises(InputError, match="'a' must hold a number in every row"):
        numbers_of(BASE.assign(a=np.where(BASE["a"] < -1, "<-1", BASE["a"].astype(str))), ["a", "b"])
