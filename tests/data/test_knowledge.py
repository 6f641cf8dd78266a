from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from upcause import InputError, Knowledge
from upcause.data.knowledge_files import read_knowledge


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
    allowed, required, _ = read_knowledge(path).constraints(["a", "b", "c"])
    assert np.argwhere(allowed).tolist() == [[0, 2], [1, 2]]
    assert np.argwhere(required).tolist() == [[0, 2]]


@pytest.mark.parametrize("content", ["{", "[]", '{"tier": []}', '{"tiers": 3}', '{"no_edges_within_tiers": [2]}'])
def test_a_bad_file_gets_a_clear_error(content, tmp_path):
    path = tmp_path / "knowledge.json"
    path.write_text(content)
    with pytest.raises(InputError):
        read_knowledge(path)


@pytest.mark.parametrize(
    "text",
    [
        "/knowledge\naddtemporal\n1* a b\n2 x.1 x.2\n3 z\n\nforbiddirect\na z\n\nrequiredirect\nb x.2\n",
        "// A comment\r\n/knowledge\r\nAddTemporal\r\n5\tz\r\n0*  a  b\r\n3 x*\r\n"
        'requiredirect\r\nb "x 2"\r\nforbiddengroup\r\na\r\nz',
        "/knowledge comma\naddtemporal\n0* a, b\n1 x 1, x 2\n2 z\nforbiddirect\na, z\nrequiredirect\nb, x 2",
    ],
)
def test_tetrad_files_say_what_json_does(text, tmp_path):
    names = ["a", "b", "x 1", "x 2", "z"]
    (tmp_path / "known.txt").write_text(text, newline="")
    expected = Knowledge([("b", "x 2")], [("a", "z"), ("a", "b"), ("b", "a")], [["a", "b"], ["x 1", "x 2"], ["z"]])
    np.testing.assert_equal(
        read_knowledge(tmp_path / "known.txt", names).constraints(names), expected.constraints(names)
    )


def test_a_tetrad_tier_may_cause_only_the_next(tmp_path):
    (tmp_path / "known.txt").write_text("addtemporal\n1- a\n2 b\n3 c")
    assert read_knowledge(tmp_path / "known.txt").forbidden == (("a", "c"),)


@given(
    st.lists(
        st.sampled_from(
            ["/knowledge", "addtemporal", "forbiddirect", "requiredgroup", "1* a", "a b", "a", '"', "*", "[", "\0"]
        )
    )
)
def test_any_tetrad_text_is_read_or_refused(tmp_path_factory, lines):
    path = tmp_path_factory.getbasetemp() / "fuzzed.txt"
    path.write_text("\n".join(lines))
    with suppress(InputError):
        assert read_knowledge(path, "ab").constraints("ab").allowed.shape == (2, 2)


@pytest.mark.parametrize(
    ("knowledge", "message"),
    [
        ({"probabilities": {("a", "b"): 1.0}}, "between 0 and 1"),
        ({"probabilities": {("a", "b"): 0.6, ("b", "a"): 0.5}}, "add up to less than 1"),
        ({"probabilities": {("a", "b"): 0.6}, "tiers": [["b"], ["a"]]}, "other knowledge settles it"),
    ],
)
def test_impossible_probabilities_are_refused(knowledge, message):
    with pytest.raises(InputError, match=message):
        Knowledge(**knowledge).constraints("ab")


def from_tetrad(text, folder, columns=()):
    (folder / "known.txt").write_text(text)
    return read_knowledge(folder / "known.txt", columns)


@pytest.mark.parametrize("columns", [(), ("#visits", "#calls", "a", "b")])
def test_a_name_may_start_with_a_hash(columns, tmp_path):
    text = "forbiddengroup\n#visits\na\n// A comment\nb\n#calls\nrequiredirect\n#calls a"
    assert from_tetrad(text, tmp_path, columns) == Knowledge([("#calls", "a")], [("#visits", "a"), ("b", "#calls")])


def test_a_name_may_start_with_a_hash_and_a_space(tmp_path):
    knowledge = from_tetrad("/knowledge comma\nforbiddirect\n# of calls, a", tmp_path, ["a", "# of calls"])
    assert knowledge.forbidden == (("# of calls", "a"),)


@pytest.mark.parametrize("section", ["", "addtemporal", "tierstructure", "forbiddirect", "forbiddengroup"])
@pytest.mark.parametrize(("comment", "columns"), [("# a", "ab"), ("# a", ""), ("#a b", "ab"), ("# a, or b", "")])
def test_a_comment_after_a_hash_is_refused_with_the_remedy(section, comment, columns, tmp_path):
    with pytest.raises(InputError, match=r"Line 2 of known.txt .* comment starts with //"):
        from_tetrad(f"{section}\n{comment}\n{comment}", tmp_path, columns)


def test_only_the_first_line_is_a_header(tmp_path):
    assert from_tetrad("// Nothing yet\n/knowledge\n", tmp_path) == Knowledge()
    assert from_tetrad("forbiddengroup\n/knowledge\na", tmp_path).forbidden == (("/knowledge", "a"),)


def test_each_tier_structure_orders_only_its_own_columns(tmp_path):
    text = "addtemporal\n1 a\n2 x\ntierstructure Exams of 2024\n1* a b\n2 c\nTierStructure\n2 y\n1 x"
    allowed = from_tetrad(text, tmp_path).constraints("abcxy").allowed
    barred = {"abcxy"[cause] + "abcxy"[effect] for cause, effect in np.argwhere(~allowed) if cause != effect}
    assert barred == {"xa", "ab", "ba", "ca", "cb", "yx"}


def test_a_required_edge_overrides_an_earlier_ban(tmp_path):
    knowledge = from_tetrad("forbiddirect\na b\na c\nrequiredirect\na b", tmp_path)
    assert knowledge == Knowledge([("a", "b")], [("a", "c")])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("requiredirect\na b\nforbiddirect\na b", "both required and forbidden"),
        ("tierstructure\n1 b\n2 a\nrequiredirect\na b", "both required and forbidden"),
        ("tierstructure\n1 a\n2 a b", "'a' is in two tiers"),
        ("tierstructure\n1- a\n2 b", "Line 2 .* only under addtemporal"),
        ("forbiddengroup\na\ntierstructure Exams\n1 b", "Line 3 .* the group's effects"),
    ],
)
def test_tetrad_text_that_is_unclear_is_refused(text, message, tmp_path):
    with pytest.raises(InputError, match=message):
        from_tetrad(text, tmp_path)
