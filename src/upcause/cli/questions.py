"""The commands that answer from a saved result."""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from upcause.cli.options import Switch
from upcause.cli.outputs import check_outputs, is_report
from upcause.errors import InputError

Dose = Annotated[str | None, Parameter(allow_leading_hyphen=True)]


def effect(
    result: Path,
    cause: str,
    outcome: str,
    /,
    start: Annotated[Dose, Parameter(alias="--from")] = None,
    end: Annotated[Dose, Parameter(alias="--to")] = None,
    *,
    level: str | None = None,
    curve: Switch = False,
    json: Switch = False,
) -> None:
    """Say how an outcome changes when a cause is set from outside.

    Args:
        result: The result.upcause that `discover --out` wrote, or its folder.
        cause: The column that is set.
        outcome: The column that responds.
        start: A value of the cause; its lower quartile unless given.
        end: The value to compare with that; its upper quartile unless given.
        level: A value of the outcome. The effect is then on its probability.
        curve: Print the outcome's mean along the whole range of the cause.
        json: Print JSON in place of sentences.
    """
    from upcause.cli import printing
    from upcause.results.result import load

    if curve and (start or end):
        raise InputError("--curve spans the whole range of the cause. Leave out either it or the two values.")
    with printing.showing_progress():
        loaded = load(result)
        if curve:
            table = loaded.dose_response(cause, outcome, level=level)
        else:
            answer = loaded.effect(cause, outcome, start, end, level=level)
    if curve:
        printing.print_curve(table, json)
    else:
        printing.print_answer(answer, json)


def report(result: Path, /, *, out: Path | None = None) -> None:
    """Write the report of a saved result.

    Args:
        result: The result.upcause that `discover --out` wrote, or its folder.
        out: An .html file, or a folder for report.html. The result's own folder unless given.
    """
    from upcause.cli import printing
    from upcause.results.result import load

    with printing.showing_progress():
        loaded = load(result)
        out = out or (result if result.is_dir() else result.parent)
        path = out if out.suffix.lower() in (".html", ".htm") else out / "report.html"
        check_outputs({path: is_report}, [result])
        loaded.report(path)
    printing.tell(f"Wrote {path}.")


def export(result: Path, form: Literal["dot", "graphml", "dagitty"], /) -> None:
    """Print the graph of a saved result for another tool.

    Args:
        result: The result.upcause that `discover --out` wrote, or its folder.
        form: dot for Graphviz, graphml for networkx or Gephi, dagitty for DAGitty.
    """
    import sys

    from upcause.results.result import load

    sys.stdout.buffer.write(getattr(load(result), f"to_{form}")().encode(errors="replace"))
