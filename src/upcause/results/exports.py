"""The graph in the forms that other tools read. Where a form has only arrows, an open link goes both ways."""

import re
from collections.abc import Collection, Hashable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from upcause.graphs.metrics import equivalence_class
from upcause.results.links import likely_links
from upcause.samplers.posterior import Posterior

if TYPE_CHECKING:
    import networkx as nx

_DOT_STYLES = {"directed": "", "undecided": ", dir=none, style=dashed", "doubtful": ", dir=none, style=dotted"}
# DAGitty refuses these even in quotes: its two keywords, and the members of every JavaScript object.
_NOT_IN_DAGITTY = {
    *("graph", "node", "constructor", "hasOwnProperty", "isPrototypeOf", "propertyIsEnumerable", "toLocaleString"),
    *("toString", "valueOf", "__proto__", "__defineGetter__", "__defineSetter__"),
    *("__lookupGetter__", "__lookupSetter__"),
}
# DoWhy reads DAGitty's text as DOT, so DOT's keywords and names with a dot need quotes too.
_BARE_IN_DAGITTY = re.compile("(?!(?i:node|edge|(di|sub)?graph|strict)$)[A-Za-z][A-Za-z0-9_]*")


def as_digraph(posterior: Posterior, names: Sequence[Hashable], links: pd.DataFrame) -> "nx.DiGraph":
    import networkx as nx

    listed = {(link["cause"], link["effect"]): link["status"] for link in links.to_dict("records")}
    against = {ends[::-1]: "doubtful" if status == "directed" else status for ends, status in listed.items()}
    digraph, edges, statuses = nx.DiGraph(), posterior.edge_probabilities, listed | against
    digraph.add_nodes_from(names)
    for cause, effect in np.argwhere(posterior.best_graph):
        ends, probability = (names[cause], names[effect]), float(edges[cause, effect])
        adjacency = min(probability + float(edges[effect, cause]), 1.0)
        digraph.add_edge(*ends, probability=probability, adjacency=adjacency, status=statuses.get(ends, "weak"))
    return digraph


def as_class(posterior: Posterior, names: Sequence[Hashable]) -> "nx.DiGraph":
    import networkx as nx

    pattern = nx.DiGraph()
    pattern.add_nodes_from(names)
    pattern.add_edges_from((names[a], names[b]) for a, b in np.argwhere(equivalence_class(posterior.best_graph)))
    return pattern


def as_dot(names: Sequence[Hashable], links: pd.DataFrame) -> str:
    ids = {name: '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"' for name, text in _ids(names).items()}
    # Graphviz reads entities such as &lt; in a label, and a node's name is its label unless it has another.
    lines = [own + f" [label={own.replace('&', '&amp;')}]" * ("&" in own) for own in ids.values()]
    heading = "digraph"
    for link in _likely(links):
        cause, effect = ids[link["cause"]], ids[link["effect"]]
        lines.append(
            f'{cause} -> {effect} [label="{link["probability"]:.2f}", '
            f"penwidth={2 * link['adjacency']:.2f}{_DOT_STYLES[link['status']]}]"
        )
        if link["status"] != "directed":  # Only Graphviz heeds `dir`.
            lines.append(f"{effect} -> {cause} [dir=none, style=invis, constraint=false]")
            heading = "digraph partly_directed"  # DoWhy refuses the text of a graph that has a name.
    return heading + " {\n" + "".join(f"  {line};\n" for line in lines) + "}\n"


def as_dagitty(names: Sequence[Hashable], links: pd.DataFrame) -> str:
    def quoted(text: str) -> str:
        # DAGitty escapes quotes alone, so no backslash may stand before the last.
        escaped = text.replace('"', '\\"') + " " * text.endswith("\\")
        return text if _BARE_IN_DAGITTY.fullmatch(text) else f'"{escaped}"'

    ids, likely = {name: quoted(text) for name, text in _ids(names, _NOT_IN_DAGITTY).items()}, _likely(links)
    nodes = [own + f' [label="{name}"]' * (name in _NOT_IN_DAGITTY) for name, own in ids.items()]
    edges = [
        f"{ids[link['cause']]} {'->' if link['status'] == 'directed' else '--'} {ids[link['effect']]}"
        for link in likely
    ]
    kind = "dag" if all(link["status"] == "directed" for link in likely) else "pdag"
    return kind + " {\n" + "".join(f"{line}\n" for line in (*nodes, *edges)) + "}\n"


def as_graphml(names: Sequence[Hashable], links: pd.DataFrame) -> str:
    import networkx as nx

    graph, ids = nx.DiGraph(), _ids(names)
    graph.add_nodes_from(ids.values())
    for link in links.to_dict("records"):
        cause, effect, reverse = (
            ids[link.pop("cause")],
            ids[link.pop("effect")],
            link["adjacency"] - link["probability"],
        )
        graph.add_edges_from([(cause, effect, link)])
        if link["status"] in ("undecided", "doubtful") or (link["status"] == "weak" and reverse > 0):
            graph.add_edges_from([(effect, cause, link | {"probability": reverse})])
    return "\n".join(nx.generate_graphml(graph, named_key_ids=True)) + "\n"


def _likely(links: pd.DataFrame) -> list[dict[Hashable, Any]]:
    return likely_links(links).to_dict("records")


def _ids(names: Sequence[Hashable], refused: Collection[str] = ()) -> dict[Hashable, str]:
    """A text of its own for each name. None of these formats takes control characters."""
    ids, taken = {}, {*map(str, names), *refused}
    for name in names:
        text = re.sub(r"[\x00-\x1f\x7f\ud800-\udfff]", " ", str(name))
        while text in refused or (text != str(name) and text in taken):
            text += "_"
        ids[name] = text
        taken.add(text)
    return ids
