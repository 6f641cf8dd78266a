"""The commands that start from a table, or make one."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

from upcause.cli.options import File, Names, Reading, Switch, check_writable, split_kinds, split_names
from upcause.errors import InputError


def discover(
    file: File,
    /,
    *,
    out: Path | None = None,
    model: str = "auto",
    method: str = "auto",
    prior: str = "sparse",
    knowledge: Path | None = None,
    interventions: str | None = None,
    context: Names = None,
    kinds: Names = None,
    exclude: Names = None,
    bootstrap: int = 0,
    seed: int = 0,
    max_seconds: float | None = None,
    checkpoint: Path | None = None,
    json: Switch = False,
    reading: Reading | None = None,
) -> None:
    """Find the probable causal links between a table's columns.

    Args:
        file: Delimited text, a spreadsheet or Parquet; - for standard input.
        out: A folder for edges.csv, report.html and result.upcause.
        model: auto, pnl, additive, lingam, gaussian or discrete.
        method: auto, exact, mcmc, gflownet, dag-gflownet, vbg or jsp-gfn for a posterior;
            deep-pnl, linpnl, ica-lingam or direct-lingam for one graph.
        prior: sparse, uniform, or the probability of an edge.
        knowledge: Required and forbidden edges and tiers, as JSON or in Tetrad's format.
        interventions: The column that names, per row, the variables set from outside.
        context: Columns that mark the site, batch or regime. Nothing causes them.
        kinds: Such as site=categorical, or dose=low,medium,high for values in order.
        exclude: Columns to leave out.
        bootstrap: For a method that finds one graph, how many resamples give its edge probabilities.
        seed: The same seed gives the same result.
        max_seconds: Stop after about this long, with the best answer so far.
        checkpoint: A file in which a GFlowNet saves its training, and from which it resumes.
        json: Print JSON in place of a table.
    """
    from upcause.cli import printing

    if out:
        check_writable(out)
    _keep_compiled_networks()
    with printing.showing_progress():
        from upcause.data.intake import as_table
        from upcause.discovery import discover
        from upcause.methods import with_checkpoint
        from upcause.results.files import write_links

        frame = (reading or Reading()).read(file)
        columns: dict[str, Any] = {"exclude": split_names(exclude, frame), "context": split_names(context, frame)}
        columns |= {"interventions": interventions, "kinds": split_kinds(kinds)}
        table = as_table(frame, **columns, discrete=model == "discrete")
        printing.tell_what_was_read(table)
        chosen_prior: str | float = prior
        with suppress(ValueError):
            chosen_prior = float(prior)
        result = discover(
            table,
            model=model,
            method=method if checkpoint is None else with_checkpoint(method, checkpoint),
            prior=chosen_prior,
            knowledge=knowledge,
            bootstrap=bootstrap,
            seed=seed,
            max_seconds=max_seconds,
            **columns,
        )
        if out:
            result.save(out / "result.upcause")
            write_links(out / "edges.csv", result.edges())
            result.report(out / "report.html")
    for notice in result.diagnostics.notices:
        printing.tell(notice)
    if out:
        printing.tell(f"Wrote edges.csv, report.html and result.upcause to {out}.")
    (printing.print_json if json else printing.print_links)(result)


def direction(
    file: File,
    x: str | None = None,
    y: str | None = None,
    /,
    *,
    out: Path | None = None,
    json: Switch = False,
    reading: Reading | None = None,
) -> None:
    """Say which of two columns causes the other.

    Args:
        file: Delimited text, a spreadsheet or Parquet; - for standard input.
        x: One column. Both can be left out if the table has only two.
        y: The other.
        out: A folder for direction.png, which shows both fits and their residuals.
        json: Print JSON in place of a sentence.
    """
    from upcause.cli import printing

    if out:
        check_writable(out)
    with printing.showing_progress():
        from upcause.data.samples import two_columns
        from upcause.orientation import direction

        frame = (reading or Reading()).read(file)
        first, second = two_columns(frame, x, y)
        printing.tell(
            f"Read {frame.attrs['source']}{frame.attrs['form']}: x is {first.name!r}, and y is {second.name!r}."
        )
        answer = direction(first, second)
        if out:
            from upcause.results.files import write_figure

            printing.tell(f"Wrote {write_figure(out / 'direction.png', answer.plot)}.")
    for notice in answer.notices:
        printing.tell(notice)
    printing.print_direction(answer, json)


def simulate(
    *,
    kind: str = "pnl",
    variables: int = 10,
    rows: int = 1000,
    edges: int | None = None,
    graph: str = "erdos-renyi",
    seed: int = 0,
    out: Path | None = None,
) -> None:
    """Draw a table from a random causal graph.

    Args:
        kind: linear-gaussian, distorted-gaussian, linear, distorted, additive, pnl, interacting or heteroscedastic.
        variables: The number of columns.
        rows: The number of rows.
        edges: The number of edges; 1.5 per variable unless given.
        graph: erdos-renyi or scale-free.
        seed: The same seed gives the same table.
        out: A folder for data.csv and true_edges.csv. Without it, the table is printed.
    """
    from upcause.cli import printing
    from upcause.data.simulation import simulate
    from upcause.results.files import write_text

    simulation = simulate(kind, variables=variables, rows=rows, edges=edges, graph=graph, seed=seed)
    table = simulation.data.to_csv(index=False)
    if out is None:
        print(table, end="")
        return
    check_writable(out)
    truth = "".join(f"{cause},{effect}\n" for cause, effect in [("cause", "effect"), *simulation.graph.edges])
    written = write_text(out / "data.csv", table), write_text(out / "true_edges.csv", truth)
    printing.tell(f"Wrote {written[0]} and {written[1]}.")


def _keep_compiled_networks() -> None:
    """Have JAX, should it be imported, cache its machine code on disk. The library leaves that to its caller."""
    folder = user_cache_path("upcause") / "jax"
    with suppress(InputError):
        check_writable(folder)
        os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(folder))
        os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
