"""What knowledge directs is directed, and what speaks against it is a finding of its own."""

from html import unescape

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import upcause
from upcause import Knowledge

RNG = np.random.default_rng(4)
HIDDEN = RNG.choice([-2.0, 0.0, 2.0], 1500)
MISFIT = pd.DataFrame({"a": HIDDEN + 0.5 * RNG.normal(size=1500), "b": 0.7 * HIDDEN + 0.7 * RNG.normal(size=1500)})
TIERS = Knowledge(tiers=[["a"], ["b"]])
FINDING = "Only the knowledge directs 'a' -> 'b'"


def links_of(result):
    return result.edges()[["cause", "effect", "status"]].to_numpy().tolist()


@pytest.mark.parametrize(
    "options",
    [
        {"model": "lingam", "knowledge": Knowledge(required=[("a", "b")])},
        {"model": "lingam", "knowledge": Knowledge(forbidden=[("b", "a")])},
        {"model": "lingam", "context": "a"},
        {"model": "lingam", "knowledge": TIERS, "method": "mcmc"},
        {"model": "lingam", "knowledge": TIERS, "method": "search"},
        {"model": "lingam", "knowledge": TIERS, "method": "search", "bootstrap": 3},
        {"knowledge": TIERS, "method": "ica-lingam"},
        {"knowledge": TIERS, "method": "direct-lingam", "bootstrap": 3},
    ],
)
def test_a_misfit_does_not_take_away_a_known_direction(options):
    result = upcause.discover(MISFIT, **options)
    assert links_of(result) == [["a", "b", "directed"]]
    assert FINDING in str(result.diagnostics)
    assert "not fit" in str(result.diagnostics)
    assert "doubtful" not in str(result.diagnostics)


def test_the_arrow_and_the_misfit_reach_the_exports_and_the_report(tmp_path):
    saved = upcause.discover(MISFIT, model="lingam", knowledge=TIERS).save(tmp_path / "result.upcause")
    result = upcause.load(saved)
    assert result.graph.edges["a", "b"]["status"] == "directed"
    assert result.to_dagitty() == "dag {\na\nb\na -> b\n}\n"
    assert "dir=none" not in result.to_dot()
    page = unescape(result.report(tmp_path / "report.html").read_text("utf-8"))
    findings = page[page.index("<h2>Findings") : page.index("<h2>Graph")]
    assert "“a” causes “b”" in findings
    assert FINDING in findings


def test_a_link_that_knowledge_leaves_open_stays_doubtful():
    table = MISFIT.assign(c=np.random.default_rng(0).normal(size=1500))
    result = upcause.discover(table, model="lingam", knowledge=Knowledge(tiers=[["a", "b"], ["c"]]))
    assert result.edges()["status"][0] == "doubtful"
    assert "Only the knowledge" not in str(result.diagnostics)


def test_a_chain_of_required_edges_directs_the_link_between_its_ends():
    table = MISFIT.assign(between=np.random.default_rng(0).normal(size=1500))
    result = upcause.discover(table, model="lingam", knowledge=Knowledge([("a", "between"), ("between", "b")]))
    assert ["a", "b", "directed"] in links_of(result)


def test_knowledge_directs_the_links_of_a_run_cut_short():
    result = upcause.discover(MISFIT, method="direct-lingam", knowledge=Knowledge([("a", "b")]), max_seconds=1e-9)
    assert not result.diagnostics.converged
    assert links_of(result) == [["a", "b", "directed"]]


def test_knowledge_directs_a_faint_link():
    cause, noise = np.random.default_rng(1).normal(size=(2, 300_000))
    result = upcause.discover(pd.DataFrame({"a": cause, "b": 0.014 * cause + noise}), model="lingam", knowledge=TIERS)
    assert "too faint for those, and found 1." in str(result.diagnostics)
    assert links_of(result) == [["a", "b", "directed"]]


@pytest.mark.parametrize("method", ["auto", "direct-lingam"])
def test_a_forbidden_link_in_the_data_is_told_once_and_gets_no_all_clear(method):
    a, b, noise = np.random.default_rng(2).uniform(-2, 2, (3, 500))
    table = pd.DataFrame({"a": a, "b": a + b, "c": a + noise})
    result = upcause.discover(table, method=method, knowledge=Knowledge(forbidden=[("a", "b"), ("b", "a"), ("c", "b")]))
    told = str(result.diagnostics)
    assert "The residuals look independent" not in told
    assert "No noise clearly depends" not in told
    [on_pair] = (notice for notice in result.diagnostics.notices if "'a'" in notice and "'b'" in notice)
    assert "a link between 'a' and 'b', which it rules out" in on_pair
    assert "a hidden cause or the choice of rows" in told


def test_a_slight_likeness_of_neighbouring_rows_goes_unsaid():
    cause, noise = lfilter([1], [1, -0.11], np.random.default_rng(3).uniform(-1, 1, (2, 4000)))
    diagnostics = upcause.discover(np.c_[cause, cause + noise], model="lingam").diagnostics
    assert 1 < diagnostics.discount < 1.05
    assert "time series" not in str(diagnostics)
