"""Every format and every frame library gives the table that pandas does."""

import bz2
import zipfile

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyreadstat
import pytest
from hypothesis import given
from hypothesis import strategies as st

from upcause import InputError, read_table
from upcause.data.intake import as_table
from upcause.data.pair import as_pair

RNG = np.random.default_rng(0)
ROWS = 60
FRAME = pd.DataFrame(
    {
        "weight": np.where(np.arange(ROWS) % 6, RNG.normal(70, 9, ROWS).round(2), np.nan),
        "visits": RNG.poisson(20, ROWS),
        "region": RNG.choice(["EU", "APAC", "NA"], ROWS),
        "smoker": pd.Series(RNG.choice(["yes", "no"], ROWS)).mask(np.arange(ROWS) % 7 == 1),
    }
)


def assert_same(table, expected):
    assert (table.names, table.kinds, table.levels) == (expected.names, expected.kinds, expected.levels)
    np.testing.assert_array_equal(table.missing, expected.missing)
    np.testing.assert_allclose(table.values, expected.values)


# For each type: the values to draw from, and its name in pandas, polars and Arrow.
TYPES = {
    "numbers": (RNG.normal(size=30).tolist(), "float64", pl.Float64, pa.float64()),
    "counts": (list(range(100, 130)), "Int64", pl.Int32, pa.uint16()),
    "flags": ([True, False], "boolean", pl.Boolean, pa.bool_()),
    "text": (["oak", "ash", "elm"], "object", pl.String, pa.large_string()),
    "two words": (["m", "f"], "category", pl.Categorical, None),
    "categories": (["NA", "EU", "APAC"], "category", pl.Categorical, None),
    "coded categories": ([30, 10, 20], "category", None, None),
    "grades": (grades := ["low", "mid", "high"], pd.CategoricalDtype(grades, True), pl.Enum(grades), None),
    "dates": (pd.date_range("2020", periods=9).date.tolist(), "datetime64[s]", pl.Date, pa.date32()),
    "records": ([{"x": 1}, {"x": 2}], "object", pl.Struct({"x": pl.Int64}), pa.struct([("x", pa.int64())])),
    "lists": ([[1], [2, 3]], "object", pl.List(pl.Int64), pa.list_(pa.int64())),
}


@given(st.lists(st.sampled_from(list(TYPES)), min_size=1, unique=True), st.sampled_from([0, 0.3]), st.integers(0, 999))
def test_every_frame_library_gives_the_table_that_pandas_does(names, share, seed):
    rng = np.random.default_rng(seed)
    cells = {
        name: [
            None if rng.random() < share else TYPES[name][0][at] for at in rng.integers(len(TYPES[name][0]), size=ROWS)
        ]
        for name in names
    }
    base = {name: rng.normal(size=ROWS) for name in "ab"}
    frame = pd.DataFrame(
        base | {name: pd.Series(own, dtype=object).astype(TYPES[name][1]) for name, own in cells.items()}
    )
    expected = as_table(frame)
    for name in set(names) - {"dates", "records", "lists"}:
        at = expected.names.index(name)
        read = np.where(expected.missing[:, at], None, expected.decode(at, expected.values[:, at]))
        assert read.tolist() == [cells[name][row] for row in expected.row_labels]
    assert set(expected.unused) == {"dates", "records", "lists"} & set(names)

    arrays = {
        name: pa.array(own, TYPES[name][3]) if TYPES[name][3] else pa.array(frame[name]) for name, own in cells.items()
    }
    arrow = pa.table(base | arrays)
    for other in arrow, pa.concat_tables([arrow[:25], arrow[25:]]), arrow.to_pandas(types_mapper=pd.ArrowDtype):
        assert_same(as_table(other), expected)
    shared = [name for name in names if TYPES[name][2]]
    polars = pl.DataFrame(base | {name: pl.Series(cells[name], dtype=TYPES[name][2]) for name in shared})
    assert_same(as_table(polars), as_table(frame[[*base, *shared]]))


def test_a_pair_keeps_its_order_and_gaps_in_every_library():
    cells, other = ["low", None, "high", "mid"] * 5, np.arange(20.0)
    ordered = pd.Series(cells, dtype=TYPES["grades"][1])
    for column in ordered, pl.Series(cells, dtype=TYPES["grades"][2]), pa.chunked_array([pa.array(ordered)]):
        assert as_pair(column, other, 5, None)[0][:3].tolist() == [[0, 0], [2, 2], [1, 3]]


def test_repeated_names_in_arrow_are_named():
    with pytest.raises(InputError, match="More than one column is named 'a'"):
        as_table(pa.table(list(RNG.normal(size=(3, 9))), names=["a", "b", "a"]))


def zipped(path, members):
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)


WRITERS = {
    "table.feather": FRAME.to_feather,
    "table.dta": lambda path: FRAME.to_stata(path, write_index=False),
    "table.dta.gz": lambda path: FRAME.to_stata(path, write_index=False),
    "table.SAV": lambda path: pyreadstat.write_sav(FRAME, path),
    "table.zsav": lambda path: pyreadstat.write_sav(FRAME, path, compress=True),
    "table.xpt": lambda path: pyreadstat.write_xport(FRAME, path),
    "table.jsonl": lambda path: FRAME.to_json(path, orient="records", lines=True),
    **{
        f"{form}.json": lambda path, form=form: FRAME.to_json(path, orient=form)
        for form in ("records", "columns", "index", "split", "table")
    },
    "table.zip": lambda path: zipped(path, {"a/table.csv": FRAME.to_csv(index=False), "__MACOSX/._table.csv": "x"}),
    "table.csv.bz2": lambda path: path.write_bytes(bz2.compress(FRAME.to_csv(index=False).encode())),
    "tetrad.txt": lambda path: FRAME.to_csv(path, sep="\t", na_rep="*", index=False),
    "table.xlsx": lambda path: FRAME.to_excel(path, index=False),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_table(name, tmp_path):
    WRITERS[name](tmp_path / name)
    assert_same(as_table(tmp_path / name), as_table(FRAME))


@pytest.mark.parametrize(
    "suffix", ["dta", "sav", "por", "sas7bdat", "xpt", "feather", "json", "jsonl", "zip", "xz", "rds"]
)
def test_a_file_of_another_format_than_its_name_says(suffix, tmp_path):
    FRAME.to_csv(path := tmp_path / f"table.{suffix}", compression=None)
    with pytest.raises(InputError, match=path.name):
        as_table(path)


def test_an_archive_of_several_files_is_ambiguous(tmp_path):
    zipped(tmp_path / "both.zip", dict.fromkeys(["a.csv", "b.csv"], FRAME.to_csv()))
    with pytest.raises(InputError, match=r"holds 'a\.csv', 'b\.csv'"):
        as_table(tmp_path / "both.zip")


def test_value_labels_and_declared_gaps_of_spss(tmp_path):
    frame = pd.DataFrame(
        {"age": [30, 0, 51, 44, 62] * 12, "pain": [3, 1, 2, -9] * 15, "party": [1, 2, 4, 8, 2, 1] * 10}
    )
    pyreadstat.write_sav(
        frame.assign(scale=RNG.integers(1, 6, ROWS)),
        path := tmp_path / "survey.sav",
        variable_value_labels={
            "pain": {1: "mild", 2: "bad", 3: "awful", -9: "refused"},
            "party": {1: "red", 2: "blue", 4: "green", 8: "no answer"},
            "scale": {1: "never", 5: "always"},
        },
        variable_measure={"pain": "ordinal", "party": "nominal"},
        missing_ranges={"age": [0], "party": [8]},
    )
    table = as_table(path)
    assert table.kinds == ("ordinal", "ordinal", "categorical", "ordinal")
    assert table.levels == ((), ("mild", "bad", "awful"), ("blue", "green", "red"), ())
    np.testing.assert_array_equal(table.missing[:, :3], frame == [0, -9, 8])
    assert as_table(path, missing={"party": 4}).levels[2] == ("blue", "red")


def test_value_labels_and_declared_gaps_of_stata(tmp_path):
    frame = pd.DataFrame({"age": [30, "a", 51, 44, 62] * 12, "pain": [3, 1, 2] * 20, "arm": [0, 1, 1, 0] * 15})
    labels = {"pain": {1: "mild", 2: "bad", 3: "awful"}, "arm": {0: "placebo", 1: "drug"}}
    path = tmp_path / "trial.dta"
    pyreadstat.write_dta(frame, path, variable_value_labels=labels, missing_user_values={"age": ["a"]})
    table = as_table(path)
    assert (table.kinds[1:], table.levels[2]) == (("categorical", "binary"), ("placebo", "drug"))
    np.testing.assert_array_equal(table.missing[:, 0], frame["age"] == "a")
    assert as_table(path, kinds={"pain": "ordinal"}).levels[1] == ("mild", "bad", "awful")
    np.testing.assert_array_equal(as_table(path, kinds={"pain": "continuous"}).values[:, 1], frame["pain"])


def test_only_a_visible_sheet_of_data_is_read_unasked(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "book.xlsx") as book:
        pd.DataFrame({"name": list("abcdefgh"), "meaning": list("stuvwxyz")}).to_excel(
            book, sheet_name="Notes", index=False
        )
        FRAME.to_excel(book, sheet_name="Trial", index=False)
        pd.DataFrame(RNG.normal(size=(200, 3))).to_excel(book, sheet_name="Old", index=False)
        book.sheets["Old"].sheet_state = "hidden"
    assert_same(as_table(path), as_table(FRAME))
    assert read_table(path, sheet="old").shape == read_table(path, sheet=2).shape == (200, 3)
    with pytest.raises(InputError, match=r"no sheet 'Pilot'\. Its sheets are 'Notes', 'Trial', 'Old'"):
        read_table(path, sheet="Pilot")
    with pd.ExcelWriter(path, mode="a") as book:
        FRAME[:20].to_excel(book, sheet_name="Pilot", index=False)
    with pytest.raises(InputError, match=r"several sheets of data, 'Trial', 'Pilot'.*--sheet"):
        read_table(path)


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("cp1251", ["Масса тела", "Визиты", "Область", "Курение"]),
        ("shift_jis", ["体重", "来院回数", "地域", "タバコ"]),
        ("gbk", ["体重", "就诊次数", "地区", "吸烟"]),
        ("cp1252", ["masse pondérée", "fréquence", "région", "fumeur"]),
        ("cp1252", ["élève", "été", "a", "b"]),
        ("cp1252", ["paino (kg/m²)", "käynnit", "lääni", "tupakoi"]),
    ],
)
def test_names_in_the_usual_encodings(encoding, names, tmp_path):
    pd.concat([FRAME] * 20).to_csv(path := tmp_path / "table.csv", index=False, header=names, encoding=encoding)
    assert list(read_table(path).columns) == names


def test_any_other_encoding_can_be_named(tmp_path):
    names = ["tíha", "návštěvy", "kraj", "kuřák"]
    FRAME.to_csv(path := tmp_path / "table.csv", index=False, header=names, encoding="cp1250")
    assert list(read_table(path, encoding="cp1250").columns) == names
    for encoding, message in ("utf-8", "not text in utf-8"), ("klingon", "no encoding 'klingon'"):
        with pytest.raises(InputError, match=message):
            read_table(path, encoding=encoding)


@pytest.mark.parametrize("size", [2, 15])
def test_tetrads_covariances_are_refused_by_name(size, tmp_path):
    matrix = np.cov(RNG.normal(size=(size, 100)))
    rows = [["100"], [f"X{at}" for at in range(size)], *(map(str, row[: at + 1]) for at, row in enumerate(matrix))]
    (path := tmp_path / "data.txt").write_text("".join("\t".join(row) + "\t\n" for row in rows))
    with pytest.raises(InputError, match="covariance matrix in Tetrad's format"):
        read_table(path)


def test_a_matrix_of_correlations_is_no_table(tmp_path):
    matrix = pd.DataFrame(RNG.normal(size=(50, 8)), columns=list("abcdefgh")).corr()
    matrix.where(np.tri(8, dtype=bool)).to_csv(tmp_path / "triangle.csv")
    for source in matrix, tmp_path / "triangle.csv":
        with pytest.raises(InputError, match="covariance or correlation matrix"):
            as_table(source)


def test_intervals_as_categories_come_through_arrow():
    frame = FRAME.assign(band=pd.cut(FRAME["weight"], 3))
    assert_same(as_table(pa.Table.from_pandas(frame)), as_table(frame))
    assert as_table(pl.from_pandas(frame)).unused == ("band",)


def test_labelled_codes_for_a_gap_that_the_file_does_not_declare(tmp_path):
    frame = pd.DataFrame({"age": RNG.normal(size=ROWS), "voted": [0, 1, 1, 99] * 15, "trust": [0, 3, 10, 12, 7] * 12})
    labels = {"voted": {0: "no", 1: "yes", 99: "refused"}, "trust": {12: "unsure"}}
    pyreadstat.write_dta(frame, path := tmp_path / "poll.dta", variable_value_labels=labels)
    table = as_table(path, missing={"trust": "Unsure"})
    assert table.levels[1] == ("no", "yes")
    np.testing.assert_array_equal(table.missing, frame == [np.nan, 99, 12])
