"""The commands that start from a table, or make one."""

import os
import sys
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from platformdirs import user_cache_path

from upcause.cli.options import File, Gaps, Names, Reading, Switch, split_gaps, split_kinds, split_names
from upcause.cli.outputs import (
    Recogniser,
    check_folder,
    check_outputs,
    is_links,
    is_picture,
    is_report,
    is_result,
    is_simulation,
)
from upcause.errors import InputError
from upcause.runtime.files import all_or_none

if TYPE_CHECKING:
    from upcause.results.result import Result

OUTPUTS: dict[str, Recogniser] = {"edges.csv": is_links, "report.html": is_report, "result.upcause": is_result}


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
    missing: Gaps = None,
    bootstrap: int = 0,
    seed: int = 0,
    max_seconds: float | None = None,
    checkpoint: Path | None = None,
    scheduler: str | None = None,
    json: Switch = False,
    reading: Reading | None = None,
) -> None:
    """Find the probable causal links between a table's columns.

    Args:
        file: Delimited text, a spreadsheet, Parquet, Feather, JSON, Stata, SPSS or SAS; - for text on standard input.
        out: A folder for edges.csv, report.html and result.upcause.
        model: auto, pnl, additive, lingam, gaussian or discrete.
        method: auto, exact, mcmc, gflownet, dag-gflownet, vbg or jsp-gfn for a posterior;
            search, deep-pnl, linpnl, ica-lingam or direct-lingam for one graph.
        prior: sparse, uniform, or the probability of an edge.
        knowledge: Required and forbidden edges and tiers, as JSON or in Tetrad's format.
        interventions: The column that names, per row, the variables set from outside.
        context: Columns that mark the site, batch or regime. Nothing causes them.
        kinds: Such as site=categorical, or dose=low,medium,high for values in order.
        exclude: Columns to leave out.
        missing: The values that mark a gap, such as -999,refused, or age=99 for one column, or none.
        bootstrap: For a method that finds one graph, how many resamples give its edge probabilities.
        seed: The same seed gives the same result.
        max_seconds: Stop after about this long, with the best answer so far.
        checkpoint: A file in which a GFlowNet saves its training, and from which it resumes.
        scheduler: The address of a Dask scheduler, whose workers share the run.
        json: Print JSON in place of a table.
    """
    from upcause.cli import printing

    outputs, inputs = (
        {out / name: is_ours for name, is_ours in OUTPUTS.items()} if out else {},
        [file, knowledge, checkpoint],
    )
    check_outputs(outputs, inputs)
    _keep_compiled_networks()
    with printing.showing_progress(), _on_cluster(scheduler):
        from upcause.cli.warm_up import compiling_on_two_cores
        from upcause.data.intake import as_table
        from upcause.discovery import discover
        from upcause.methods import choose_method, with_checkpoint

        choose_method(method, model, bootstrap)  # A misspelt name need not wait for a large file.
        frame = (reading or Reading()).read(file, 1 + sum(item.count(",") + 1 for item in exclude or ()))
        columns: dict[str, Any] = {"exclude": split_names(exclude, frame), "context": split_names(context, frame)}
        columns |= {"interventions": interventions, "kinds": split_kinds(kinds)}
        columns |= {"missing": split_gaps(missing, frame.columns)}
        table = as_table(frame, **columns, discrete=model == "discrete")
        del frame
        printing.tell_what_was_read(table)
        chosen_prior: str | float = prior
        with suppress(ValueError):
            chosen_prior = float(prior)
        with compiling_on_two_cores():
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
    for notice in result.diagnostics.notices:
        printing.tell(notice)
    try:  # Neither a closed pipe nor a full disk may cost the other's output.
        (printing.print_json if json else printing.print_links)(result)
        sys.stdout.flush()
    except OSError:
        _write_outputs(result, outputs, inputs)
        raise
    _write_outputs(result, outputs, inputs)


def _write_outputs(result: "Result", outputs: dict[Path, Recogniser], inputs: list[Path | None]) -> None:
    from upcause.cli import printing
    from upcause.results.files import write_links

    if not outputs:
        return
    links, report, saved = outputs
    with printing.showing_progress(), all_or_none():
        result.save(saved)
        write_links(links, result.edges())
        result.report(report)
        check_outputs(outputs, inputs)  # A file may have come during the run.
    printing.tell(f"Wrote {links.name}, {report.name} and {saved.name} to {saved.parent}.")


def _on_cluster(scheduler: str | None) -> AbstractContextManager[None]:
    if scheduler is None:
        return nullcontext()
    try:
        from upcause.runtime.dask_cluster import on_scheduler
    except ImportError:
        raise InputError('--scheduler needs Dask. Install it with: pip install "dask[distributed]"') from None
    return on_scheduler(scheduler)


def direction(
    file: File,
    x: str | None = None,
    y: str | None = None,
    /,
    *,
    out: Path | None = None,
    missing: Gaps = None,
    json: Switch = False,
    reading: Reading | None = None,
) -> None:
    """Say which of two columns causes the other.

    Args:
        file: Delimited text, a spreadsheet, Parquet, Feather, JSON, Stata, SPSS or SAS; - for text on standard input.
        x: One column. Both can be left out if the table has only two.
        y: The other.
        out: A folder for direction.png, which shows both fits and their residuals.
        missing: The values that mark a gap, such as -999,refused, or age=99 for one column, or none.
        json: Print JSON in place of a sentence.
    """
    from upcause.cli import printing

    if out:
        check_outputs({out / "direction.png": is_picture}, [file])
    with printing.showing_progress():
        from upcause.data.pair import two_columns
        from upcause.orientation import direction

        frame = (reading or Reading()).read(file)
        first, second = two_columns(frame, x, y)
        printing.tell(
            f"Read {frame.attrs['source']}{frame.attrs['form']}: x is {first.name!r}, and y is {second.name!r}."
        )
        answer = direction(first, second, missing=split_gaps(missing, [first.name, second.name]))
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

    if out:
        check_outputs(dict.fromkeys((out / "data.csv", out / "true_edges.csv"), is_simulation))
    simulation = simulate(kind, variables=variables, rows=rows, edges=edges, graph=graph, seed=seed)
    table = simulation.data.to_csv(index=False, lineterminator="\n")  # Printing on Windows adds the \r.
    if out is None:
        print(table, end="")
        return
    truth = "".join(f"{cause},{effect}\n" for cause, effect in [("cause", "effect"), *simulation.graph.edges])
    with all_or_none():
        written = write_text(out / "data.csv", table), write_text(out / "true_edges.csv", truth)
    printing.tell(f"Wrote {written[0]} and {written[1]}.")


def _keep_compiled_networks() -> None:
    """Have JAX, should it be imported, cache its machine code on disk. The library leaves that to its caller."""
    folder = user_cache_path("upcause") / "jax"
    with suppress(InputError):
        check_folder(folder)
        os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(folder))
        os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
