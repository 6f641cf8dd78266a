"""As on Intel Macs and Windows on ARM."""

import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

import upcause
from upcause import discovery
from upcause.cli import main

ROOT = Path(__file__).parent.parent
TABLE = upcause.simulate("linear", variables=3, rows=100, seed=1).data
WITH_JAX = ["gflownet", "dag-gflownet", "vbg", "jsp-gfn", "deep-pnl", "linpnl", "deep-pnl-paper", "linpnl-paper"]
PROGRAM = """
import sys

class Absent:
    def find_spec(name, *_):
        if name in ("jax", "jaxlib", "optax"):
            raise ModuleNotFoundError(name)

sys.meta_path.insert(0, Absent)
import upcause
from pathlib import Path

table = upcause.simulate("linear", variables=3, rows=100, seed=1).data
assert all(getattr(upcause, name) for name in upcause.__all__)
for method in ("auto", "search", "direct-lingam", "ica-lingam"):
    assert len(upcause.discover(table, method=method).edges())
assert 0 < upcause.direction(table.x0, table.x1).probability < 1
for path in sys.argv[2:]:
    result = upcause.load(path)
    cause, outcome = next(iter(result.graph.edges))
    rows = result.intervene({cause: 0.0}, n=5)
    assert len(result.sample_graphs(5)) == len(rows) == 5
    if result.mechanisms:
        assert len(result.mechanisms.noises) and len(result.mechanisms.curve(cause, outcome))
    else:
        assert result.sample_parameters(5) and result.held_out_log_likelihood(rows) < 0
    result.report(Path(sys.argv[1]) / f"{Path(path).stem}.html")
    result.save(again := Path(sys.argv[1]) / "again.upcause")
    print(upcause.load(again).effect(cause, outcome))
"""


@pytest.mark.parametrize(
    ("system", "processor", "has_jax"),
    [
        ("darwin", "x86_64", False),
        ("win32", "ARM64", False),
        ("darwin", "arm64", True),
        ("win32", "AMD64", True),
        ("linux", "x86_64", True),
        ("linux", "aarch64", True),
    ],
)
def test_jax_is_required_only_where_it_exists(system, processor, has_jax):
    listed = map(Requirement, tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"])
    place = {"sys_platform": system, "platform_machine": processor}
    left_out = {own.name for own in listed if own.marker and not own.marker.evaluate(place)}
    assert left_out == (set() if has_jax else {"jax", "optax"})


@pytest.mark.parametrize("method", WITH_JAX)
def test_a_method_that_needs_it_says_so_before_any_fitting(method, monkeypatch):
    monkeypatch.setitem(sys.modules, "jax", None)
    monkeypatch.setattr(discovery, "_answer", lambda *_: pytest.fail("The work began."))
    with pytest.raises(upcause.InputError, match=r'needs JAX.*pip install jax optax.*"auto"'):
        upcause.discover(TABLE, method=method)


def test_so_do_the_test_of_a_pair_and_the_command(monkeypatch, tmp_path, capsys):
    monkeypatch.setitem(sys.modules, "optax", None)
    with pytest.raises(upcause.InputError, match="needs JAX"):
        upcause.pnl_test(TABLE.x0, TABLE.x1)
    TABLE.to_csv(tmp_path / "data.csv", index=False)
    assert main(["discover", str(tmp_path / "data.csv"), "--method", "vbg"]) == 2
    assert "needs JAX" in capsys.readouterr().err


def test_all_else_works_and_so_do_the_saved_results_of_those_methods(tmp_path):
    saved = [ROOT / f"tests/results/saved/version-1-{method}.upcause" for method in ("deep-pnl", "vbg")]
    printed = subprocess.check_output([sys.executable, "-c", PROGRAM, tmp_path, *saved], text=True)
    for path in saved:
        result = upcause.load(path)
        assert str(result.effect(*next(iter(result.graph.edges)))) in printed
        assert "<svg" in (tmp_path / f"{path.stem}.html").read_text("utf-8")
