import numpy as np
import pytest

from upcause import InputError, Knowledge
from upcause.data.knowledge import read_knowledge


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"required": [("a", "b")], "forbidden": [("a", "b")]}, "'a' -> 'b' is both required and forbidden"),
        ({"required": [("a", "b"), ("b", "c"), ("c", "a")]}, "cycle, '.' -> '.' -> '.' -> '.'"),
        ({"required": [("a", "a")]}, "cycle, 'a' -> 'a'"),
        ({"required": [("b", "x"), ("x", "a")], "tiers": [["a"], ["b"]]}, "'b' -> 'x' -> 'a' is required"),
        ({"tiers": [["a"], ["b", "a"]]}, "'a' is in two tiers"),
        ({"required": ("ab", "cd")}, "must be a list like"),
        ({"forbidden": [("a", "b", "c")]}, "is a pair"),
    ],
)
def test_contradictions_are_refused_by_name(given, message):
    with pytest.raises(InputError, match=message):
        Knowledge(**given)


def test_a_misspelt_name_gets_the_nearest_match():
    with pytest.raises(InputError, match=r"'presure'.*Did you mean 'Pressure'"):
        Knowledge(tiers=[["presure"]]).constraints(["Pressure", "Heat"])


def test_a_required_edge_is_never_dropped_with_its_column():
    with pytest.raises(InputError, match="needs column 'c'"):
        Knowledge(required=[("a", "c")]).constraints(["a", "b"], unused=["c"])
    assert Knowledge(forbidden=[("a", "c")]).constraints(["a", "b"], unused=["c"]).allowed.sum() == 2


def test_knowledge_from_a_file(tmp_path):
    path = tmp_path / "knowledge.json"
    path.write_text('{"tiers": [["a", "b"], ["c"]], "no_edges_within_tiers": [0], "required": [["a", "c"]]}')
    allowed, required = read_knowledge(path).constraints(["a", "b", "c"])
    assert np.argwhere(allowed).tolist() == [[0, 2], [1, 2]]
    assert np.argwhere(required).tolist() == [[0, 2]]


@pytest.mark.parametrize("content", ["{", "[]", '{"tier": []}', '{"tiers": 3}', '{"no_edges_within_tiers": [2]}'])
def test_a_bad_file_gets_a_clear_error(content, tmp_path):
    path = tmp_path / "knowledge.json"
    path.write_text(content)
    with pytest.raises(InputError):
        read_knowledge(path)
