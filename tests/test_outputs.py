"""What a command may replace, and what a replaced file keeps."""

import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import upcause
from upcause.cli import main
from upcause.runtime.files import all_or_none, write_bytes

TABLE = upcause.simulate("linear", variables=3, rows=100, seed=1).data
DISCOVER = "discover table.csv --model gaussian --out ."
OUTPUTS = ["edges.csv", "report.html", "result.upcause"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TABLE.to_csv("table.csv", index=False)


def contents():
    return {path.name: path.read_bytes() for path in Path().iterdir()}


def assert_refused(command, message, capsys):
    before = contents()
    capsys.readouterr()
    assert main(command.split()) == 2
    assert message in capsys.readouterr().err
    assert contents() == before


@pytest.mark.parametrize(
    ("command", "name"),
    [
        *((DISCOVER, name) for name in OUTPUTS),
        ("simulate --out .", "data.csv"),
        ("simulate --out .", "true_edges.csv"),
        ("direction table.csv x0 x1 --out .", "direction.png"),
    ],
)
def test_a_command_replaces_its_own_files_and_no_others(command, name, capsys):
    assert main(command.split()) == main(command.split()) == 0
    (2 * TABLE).to_csv(name, index=False)
    assert_refused(command, "which upcause did not write", capsys)


def test_edited_links_and_another_page_stay(capsys):
    assert main(DISCOVER.split()) == 0
    Path("notes.html").write_text("<!DOCTYPE html>\n<title>Notes</title>")
    assert_refused("report . --out notes.html", "did not write", capsys)
    page = Path("report.html").read_bytes()
    Path("report.html").write_bytes(page.replace(b"</body>", b"<p>Checked.</p></body>"))
    assert_refused("report .", "changed since", capsys)
    Path("report.html").write_bytes(page.rpartition(b"<!-- checksum")[0])  # As 0.4.0 wrote it.
    assert main(["report", "."]) == 0
    pd.read_csv("edges.csv").assign(remark="checked").to_csv("edges.csv", index=False)
    assert_refused(DISCOVER, "changed since", capsys)


def test_no_input_is_replaced_under_any_of_its_names(capsys, monkeypatch):
    shutil.copy("table.csv", "edges.csv")
    assert_refused("discover edges.csv --out .", "this command reads", capsys)
    assert_refused(f"{DISCOVER} --knowledge edges.csv", "this command reads", capsys)
    with Path("edges.csv").open() as file:
        monkeypatch.setattr("sys.stdin", file)
        assert_refused("discover - --out .", "this command reads", capsys)
    Path("edges.csv").unlink()
    Path("report.html").symlink_to("table.csv")
    assert_refused(DISCOVER, "this command reads", capsys)


def test_a_file_that_comes_during_the_run_stays(monkeypatch):
    monkeypatch.setattr("upcause.cli.printing.print_links", lambda _: Path("edges.csv").write_text("mine"))
    assert main(DISCOVER.split()) == 2
    assert {name: own for name, own in contents().items() if name != "table.csv"} == {"edges.csv": b"mine"}


@pytest.mark.skipif(os.name != "posix", reason="Windows has other permissions.")
def test_saving_again_keeps_permissions_and_links():
    result = upcause.discover(TABLE, model="gaussian")
    Path("vault").mkdir()
    (kept := result.save("vault/kept.upcause")).chmod(0o600)
    Path("result.upcause").symlink_to(kept)
    with all_or_none() as drafts:
        upcause.discover(TABLE, model="gaussian", seed=5).save("result.upcause")
        assert [draft.stat().st_mode & 0o777 for draft in drafts] == [0o600]
    assert (Path("result.upcause").is_symlink(), kept.stat().st_mode & 0o777) == (True, 0o600)
    assert upcause.load(kept).run.seed == 5


@pytest.mark.skipif(os.name != "posix", reason="Windows has other pipes.")
def test_a_pipe_is_written_to_and_stays():
    os.mkfifo("pipe")
    with os.fdopen(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write_bytes("pipe", b"page")
        assert (reader.read(), Path("pipe").is_fifo()) == (b"page", True)


@pytest.mark.parametrize(("locked", "has_links"), [*((name, True) for name in OUTPUTS), ("report.html", False)])
def test_a_file_that_cannot_be_replaced_leaves_the_earlier_run_whole(locked, has_links, capsys, monkeypatch):
    def refuse(*_):
        raise PermissionError(13, "It is open in another program")

    assert main(DISCOVER.split()) == 0
    replace = Path.replace
    monkeypatch.setattr(Path, "replace", lambda own, to: (refuse if to.name == locked else replace)(own, to))
    if not has_links:
        monkeypatch.setattr(os, "link", refuse)
    assert_refused(f"{DISCOVER} --exclude x0", "open in another program", capsys)


@pytest.mark.parametrize("model", ["auto", "gaussian"])
@pytest.mark.parametrize("cell", [73_456, 99_999])
def test_the_report_shows_no_wild_cell(model, cell):
    rng = np.random.default_rng(0)
    dose = rng.integers(30, size=150)
    frame = pd.DataFrame({"dose": dose, "pain": dose + rng.uniform(-3, 3, 150), "other": rng.normal(size=150)})
    frame.loc[7, ["dose", "other"]] = cell
    result = upcause.discover(frame, model=model, knowledge=upcause.Knowledge(required=[("dose", "pain")]))
    assert str(cell) not in result.report("report.html").read_text("utf-8") + result._repr_html_()


def test_simulate_prints_lines_that_windows_ends_once(capsys, monkeypatch):
    monkeypatch.setattr(os, "linesep", "\r\n")
    assert main(["simulate", "--rows", "5"]) == 0
    printed = capsys.readouterr().out
    assert (printed.count("\n"), printed.count("\r")) == (6, 0)
