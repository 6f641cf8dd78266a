"""The report, one HTML file that needs no network, and a result's display in a notebook."""

import re
from base64 import b64encode
from dataclasses import replace
from typing import Any

import jinja2
import numpy as np
import pandas as pd

from upcause.equations.system import System
from upcause.graphs.features import causal_order
from upcause.queries.effects import Effect, Question, estimate_effect, shown
from upcause.queries.experiments import rank_experiments
from upcause.results import drawing, panels
from upcause.results.contents import Contents
from upcause.results.files import as_png
from upcause.results.findings import findings
from upcause.results.links import likely_links, list_links
from upcause.results.mechanisms import Mechanisms
from upcause.runtime.files import checksum_line

MOST_PANELS, MOST_EFFECTS, MOST_EXPERIMENTS, MOST_DISPLAYED = 60, 6, 3, 30
# Fewer than a question of its own gets, so that the report is quick.
EFFECT_GRAPHS, EXPERIMENT_GRAPHS = 100, 1000


def render_report(contents: Contents, system: System, summary: str) -> str:
    table, best, shared = contents.table, contents.posterior.best_graph, _shared(contents, summary)
    links = shared["links"]
    likely = likely_links(links)
    ends = [tuple(map(table.names.index, pair)) for pair in zip(likely["cause"], likely["effect"], strict=True)]
    mechanisms = contents.fitted if isinstance(contents.fitted, Mechanisms) else None
    own_curves = b64encode(as_png(mechanisms.plot)).decode() if mechanisms and mechanisms.distorted else None
    edges = [
        (first, second, status) if best[first, second] else (second, first, status)
        for (first, second), status in zip(ends, likely["status"], strict=True)
        if (best[first, second] or best[second, first]) and not own_curves
    ]
    shown_edges = sorted(edges[:MOST_PANELS], key=lambda edge: (edge[1], edge[0]))
    system.prepare(best[None], np.isin(np.arange(len(best)), [edge[1] for edge in shown_edges])[None])
    experiments = rank_experiments(contents.pool.about(EXPERIMENT_GRAPHS), np.ones(len(best), bool), MOST_EXPERIMENTS)
    order = causal_order(best)
    page = _render(
        "report.html",
        **shared,
        findings=findings(table.names, links, contents.diagnostics.single_graph),
        heat_names=[str(table.names[at]) for at in order],
        heat=_heat(contents.posterior.edge_probabilities[np.ix_(order, order)]),
        mechanisms=mechanisms,
        own_curves=own_curves,
        panels=[panels.draw_panel(system, best, cause, effect, status) for cause, effect, status in shown_edges],
        edge_count=len(edges),
        effects=_effects(contents, system, likely),
        experiments=[(table.names[target], settled) for target, _, settled in experiments if settled],
        columns=list(zip(table.names, table.kinds, table.missing.sum(axis=0), strict=True)),
    )
    return page + checksum_line(page.encode(errors="replace")).decode()


def render_display(contents: Contents, summary: str) -> str:
    return _render("display.html", **_shared(contents, summary), most=MOST_DISPLAYED)


def _shared(contents: Contents, summary: str) -> dict[str, Any]:
    names, links = contents.table.names, list_links(contents.posterior, contents.table.names)
    picture = drawing.lay_out(names, links, contents.posterior.best_graph)
    return {
        "run": contents.run,
        "diagnostics": replace(contents.diagnostics, notices=tuple(map(_without_cell, contents.diagnostics.notices))),
        "summary": summary,
        "links": links,
        "picture": picture,
    }


def _without_cell(notice: str) -> str:
    """A page is shared without the data, so it names no value that one row has."""
    return re.sub(r"^The value \S+ in column", "A value in column", notice)


def _render(template: str, **content: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("upcause.results"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"style": drawing, "frame": panels}
    environment.filters |= {"shown": shown, "shortened": drawing.shortened}
    return environment.get_template(template).render(**content)


def _heat(probabilities: Any) -> list[tuple[int, int, float]]:
    return [(row, column, probabilities[row, column]) for row, column in np.argwhere(probabilities >= 0.02).tolist()]


def _effects(contents: Contents, system: System, links: pd.DataFrame) -> list[Effect]:
    """Along the surest arrows. An outcome of categories is shown by its commonest one."""
    table, graphs, effects = contents.table, contents.pool.about(EFFECT_GRAPHS), []
    for link in links.sort_values("probability", ascending=False, kind="stable")[:MOST_EFFECTS].to_dict("records"):
        outcome, level = table.names.index(link["effect"]), None
        if table.unordered[outcome] and table.levels[outcome]:
            level = table.levels[outcome][np.bincount(table.values[:, outcome].astype(np.int64)).argmax()]
        question, rng = (
            Question.of(table, link["cause"], link["effect"], level),
            np.random.default_rng(contents.run.seed),
        )
        effects.append(estimate_effect(question, system, graphs, list(question.usual_change()), (), rng))
    return effects
