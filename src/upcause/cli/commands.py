"""The commands and their arguments."""

import os
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter
from platformdirs import user_cache_path

from upcause.errors import InputError


def discover(
    file: Annotated[Path, Parameter(allow_leading_hyphen=True)],
    /,
    *,
    out: Path | None = None,
    model: str = "auto",
    method: str = "auto",
    prior: str = "sparse",
    knowledge: Path | None = None,
    interventions: str | None = None,
    exclude: Annotated[list[str] | None, Parameter(consume_multiple=True)] = None,
    bootstrap: int = 0,
    seed: int = 0,
    max_seconds: float | None = None,
    checkpoint: Path | None = None,
    separator: str | None = None,
    decimal: Literal[".", ","] | None = None,
    header: Annotated[bool | None, Parameter(negative="--no-header")] = None,
    json: Annotated[bool, Parameter(show_default=False)] = False,
) -> None:
    """Find the probable causal links between a table's columns.

    Args:
        file: Delimited text, a spreadsheet or Parquet; - for standard input.
        out: A folder for edges.csv and report.html.
        model: auto, pnl, additive, lingam, gaussian or discrete.
        method: auto, exact, mcmc, gflownet, dag-gflownet, vbg or jsp-gfn for a posterior;
            deep-pnl, linpnl, ica-lingam or direct-lingam for one graph.
        prior: sparse, uniform, or the probability of an edge.
        knowledge: A JSON file with "required" and "forbidden" edges and "tiers".
        interventions: The column that names, per row, the variables set from outside.
        exclude: Columns to leave out.
        bootstrap: For a method that finds one graph, how many resamples give its edge probabilities.
        seed: The same seed gives the same result.
        max_seconds: Stop after about this long, with the best answer so far.
        checkpoint: A file in which a GFlowNet saves its training, and from which it resumes.
        separator: The character between cells, if it is not found by itself.
        decimal: The decimal mark, if it is not found by itself.
        header: Whether a row holds column names, if that is not found by itself.
        json: Print JSON in place of a table.
    """
    from upcause.cli import printing

    if out:
        _check_writable(out)
    _keep_compiled_networks()
    with printing.showing_progress():
        from upcause.data.knowledge import read_knowledge
        from upcause.data.reading import read_table
        from upcause.data.table import as_table
        from upcause.discovery import discover, with_checkpoint
        from upcause.results.files import write_links

        frame = read_table(file, separator="\t" if separator == "\\t" else separator, decimal=decimal, header=header)
        names = [name for item in exclude or () for name in ([item] if item in frame.columns else item.split(","))]
        table = as_table(frame, exclude=names, interventions=interventions, discrete=model == "discrete")
        printing.tell_what_was_read(table)
        chosen_prior: str | float = prior
        with suppress(ValueError):
            chosen_prior = float(prior)
        result = discover(
            table,
            model=model,
            method=method if checkpoint is None else with_checkpoint(method, checkpoint),
            prior=chosen_prior,
            knowledge=read_knowledge(knowledge) if knowledge else None,
            bootstrap=bootstrap,
            seed=seed,
            max_seconds=max_seconds,
        )
    for notice in result.diagnostics.notices:
        printing.tell(notice)
    if out:
        written = write_links(out / "edges.csv", result.edges()), result.report(out / "report.html")
        printing.tell(f"Wrote {written[0]} and {written[1]}.")
    (printing.print_json if json else printing.print_links)(result)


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
    _check_writable(out)
    truth = "".join(f"{cause},{effect}\n" for cause, effect in [("cause", "effect"), *simulation.graph.edges])
    written = write_text(out / "data.csv", table), write_text(out / "true_edges.csv", truth)
    printing.tell(f"Wrote {written[0]} and {written[1]}.")


def _keep_compiled_networks() -> None:
    """Have JAX, should it be imported, cache its machine code on disk. The library leaves that to its caller."""
    folder = user_cache_path("upcause") / "jax"
    with suppress(InputError):
        _check_writable(folder)
        os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(folder))
        os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")


def _check_writable(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(
            f"Cannot write to the folder {str(folder)!r}: {error.strerror}. Choose another --out."
        ) from None
