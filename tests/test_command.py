import io
import json

import pandas as pd
import pytest

import upcause
from upcause.cli import main


@pytest.fixture
def example(tmp_path):
    assert main(["simulate", "--variables", "5", "--rows", "400", "--seed", "2", "--out", str(tmp_path)]) == 0
    return tmp_path / "data.csv"


def test_the_main_job_prints_links_and_writes_its_files(example, tmp_path, capsys):
    out = tmp_path / "new" / "folder"
    assert main(["discover", str(example), "--out", str(out)]) == 0
    printed = capsys.readouterr()
    assert printed.out.split()[:3] == ["Cause", "Effect", "Probability"]
    assert "The run converged." in printed.out
    assert "400 rows, 5 variables" in printed.err
    assert "Scoring parent sets" in printed.err
    links = pd.read_csv(out / "edges.csv")
    pd.testing.assert_frame_equal(links, upcause.discover(example).edges(), atol=1e-4)
    found = links.query("status == 'directed'")[["cause", "effect"]]
    assert set(found.sum(axis=1)) <= set(pd.read_csv(tmp_path / "true_edges.csv").sum(axis=1))
    assert len(found) >= 5
    assert sorted(path.name for path in out.iterdir()) == ["edges.csv", "report.html", "result.upcause"]


def test_flags_mirror_the_arguments(example, tmp_path, capsys):
    knowledge = tmp_path / "knowledge.json"
    knowledge.write_text('{"required": [["x2", "x0"]]}')
    flags = f"--json --model gaussian --method mcmc --prior 0.3 --seed 4 --exclude x1,x3 --knowledge {knowledge}"
    assert main(["discover", str(example), *flags.split()]) == 0
    printed = json.loads(capsys.readouterr().out)
    expected = upcause.discover(
        example,
        model="gaussian",
        method="mcmc",
        prior=0.3,
        seed=4,
        exclude=["x1", "x3"],
        knowledge=upcause.Knowledge(required=[("x2", "x0")]),
    )
    assert printed["variables"] == ["x0", "x2", "x4"]
    assert printed["edge_probabilities"] == expected.edge_probabilities.to_numpy().tolist()
    assert printed["diagnostics"]["converged"] is True


def test_a_dash_reads_standard_input(example, capsys, monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(example.read_bytes())))
    assert main(["discover", "-", "--model", "gaussian"]) == 0
    assert "Read standard input" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--model cubic", "no model"),
        ("--seed many", "--seed"),
        ("--colour", "--colour"),
        ("--knowledge absent.json", "absent.json"),
    ],
)
def test_bad_input_exits_with_2(example, flags, message, capsys):
    capsys.readouterr()
    assert main(["discover", str(example), *flags.split()]) == 2
    printed = capsys.readouterr()
    assert message in printed.err
    assert not printed.out


def test_a_folder_that_cannot_be_written_is_found_before_the_run(example, capsys):
    assert main(["discover", str(example), "--out", str(example / "inside")]) == 2
    printed = capsys.readouterr().err
    assert "Cannot write" in printed
    assert "Scoring" not in printed


def test_names_stay_text_in_every_output(example, tmp_path, capsys):
    names = ["=1+1", "<script>alert(1)</script>", 'a"b', "[bold]x", "\x1b[2Jwipe"]
    pd.read_csv(example).set_axis(names, axis=1).to_csv(example, index=False)
    assert main(["discover", str(example), "--out", str(tmp_path)]) == 0
    printed = capsys.readouterr().out
    assert "[bold]x" in printed
    assert "\x1b" not in printed
    links = pd.read_csv(tmp_path / "edges.csv")
    assert {"'=1+1", 'a"b'} <= {*links["cause"], *links["effect"]}
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "<script" not in page
    assert "&lt;script&gt;" in page


def test_a_saved_result_answers_the_other_commands(example, tmp_path, capsys):
    assert main(["discover", str(example), "--out", str(tmp_path)]) == 0
    result, saved = upcause.discover(example), str(tmp_path / "result.upcause")
    cause, outcome = result.edges().loc[0, ["cause", "effect"]]
    capsys.readouterr()
    assert main(["effect", saved, cause, outcome, "--from", "-1", "--to", "0.5", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["mean"] == result.effect(cause, outcome, -1, 0.5).mean
    assert main(["effect", str(tmp_path), cause, outcome, "-1", "99"]) == 0
    assert "99 lies outside the data" in capsys.readouterr().out
    assert main(["effect", saved, cause, outcome, "--curve"]) == 0
    assert capsys.readouterr().out.split()[:4] == ["dose", "mean", "low", "high"]
    assert main(["export", saved, "dot"]) == 0
    assert capsys.readouterr().out == result.to_dot()
    assert main(["report", saved, "--out", str(tmp_path / "again.html")]) == 0
    assert (tmp_path / "again.html").read_bytes() == (tmp_path / "report.html").read_bytes()
    assert main(["effect", str(example), cause, outcome]) == 2
    assert "is no saved result" in capsys.readouterr().err


def test_direction_takes_two_names_or_the_only_two_columns(example, tmp_path, capsys):
    table = pd.read_csv(example)
    table[["x3", "x1"]].to_csv(tmp_path / "pair.txt", sep=" ", header=False, index=False)
    capsys.readouterr()
    assert main(["direction", str(example), "x3", "x1", "--json"]) == 0
    answer = upcause.direction(table["x3"], table["x1"])
    assert json.loads(capsys.readouterr().out)["probability"] == pytest.approx(answer.probability, abs=1e-3)
    assert main(["direction", str(tmp_path / "pair.txt"), "--out", str(tmp_path)]) == 0
    assert capsys.readouterr().out.startswith(answer.verdict)
    assert (tmp_path / "direction.png").read_bytes().startswith(b"\x89PNG")
    table.to_parquet(tmp_path / "table.parquet")
    assert main(["direction", str(tmp_path / "table.parquet"), "x3", "x1"]) == 0
    assert main(["direction", str(example)]) == 2
    assert "Name two columns" in capsys.readouterr().err


def test_kinds_and_context_are_flags_too(example, capsys):
    pd.read_csv(example).assign(site=[1, 2, 3, 4] * 100, dose=["lo", "hi", "mid", "lo", "hi"] * 80).to_csv(
        example, index=False
    )
    assert main(["discover", str(example), "--context", "site", "--kinds", "dose=lo,mid,hi"]) == 0
    assert "1 categorical: 'site'; 1 ordinal: 'dose'" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("flags", "gaps"),
    [
        ("", 40),
        ("--missing none", 0),
        ("--missing -999,77", 60),
        ("--missing x1=77", 60),
        ("--missing -5 --missing x1=77", 20),
    ],
)
def test_missing_sheet_and_encoding_are_flags_too(example, tmp_path, flags, gaps, capsys):
    table = pd.read_csv(example)
    table.loc[:39, "x0"], table.loc[100:119, "x1"] = -999, 77
    with pd.ExcelWriter(book := tmp_path / "book.xlsx") as writer:
        table[:50].to_excel(writer, sheet_name="pilot", index=False)
        table.to_excel(writer, sheet_name="main", index=False)
    table.rename(columns={"x2": "věk"}).to_csv(example, index=False, encoding="cp1250")
    for source, name in (f"{book} --sheet main", "x2"), (f"{example} --encoding cp1250", "věk"):
        capsys.readouterr()
        assert main(f"discover {source} {flags} --model gaussian --json".split()) == 0
        printed = capsys.readouterr()
        assert json.loads(printed.out)["variables"][2] == name
        assert f"{source.split()[-1]!r})" in json.loads(printed.out)["run"]["call"]
        assert f"{gaps} missing cells" in printed.err if gaps else "missing cells" not in printed.err
