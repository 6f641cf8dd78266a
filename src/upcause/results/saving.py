"""The format of a saved result: a ZIP archive of `manifest.json` and NumPy arrays. docs/saved-results.md has it."""

import json
import zipfile
from collections.abc import Hashable
from dataclasses import asdict
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.lib.format import read_array
from numpy.typing import NDArray

from upcause.arrays import Bools
from upcause.data.kinds import Kind
from upcause.data.names import as_name
from upcause.data.scaling import Units
from upcause.data.table import Table
from upcause.data.text import read_bytes
from upcause.demixing.lingam.pruning import Lines
from upcause.demixing.problem import Fit
from upcause.errors import InputError
from upcause.gflownets.equations import ParametricForm
from upcause.results.contents import Contents, Run
from upcause.results.diagnostics import Diagnostics
from upcause.results.draws import Packed, Pool, unpacked
from upcause.results.mechanisms import Mechanisms, Recorded
from upcause.results.parameters import Parameters
from upcause.results.saved_checks import Arrays, is_sound
from upcause.runtime.files import writing
from upcause.samplers.posterior import Convergence, Posterior
from upcause.stats.choosing import evenly_drawn

FORMAT, VERSION = "upcause result", 1
# Measurements hardly shrink, and deflating many of them takes longer than the run.
MOST_DEFLATED_CELLS = 1_000_000


def write_contents(path: Path, contents: Contents) -> Path:
    table, posterior = contents.table, contents.posterior
    is_numbered = pd.api.types.is_integer_dtype(table.row_labels) and not table.row_labels.hasnans
    fitted, arrays = _flattened(contents)
    manifest = {
        "format": FORMAT,
        "version": VERSION,
        "columns": [
            {"name": _as_json(name), "kind": kind, "levels": _as_json(levels)}
            for name, kind, levels in zip(table.names, table.kinds, table.levels, strict=True)
        ],
        "unused": _as_json(table.unused),
        "row_labels": None if is_numbered else _as_json(tuple(table.row_labels)),
        "row_labels_name": _as_json(table.row_labels.name),
        "run": asdict(contents.run),
        "diagnostics": asdict(contents.diagnostics),
        "equations": contents.equations,
        "fitted": fitted,
    }
    arrays |= {"row_labels": table.row_labels.to_numpy(np.int64)} if is_numbered else {}
    arrays |= {
        "values": table.values,
        "missing": table.missing,
        "observed": table.observed,
        "edge_probabilities": posterior.edge_probabilities,
        "best_graph": posterior.best_graph,
        "doubtful": posterior.doubtful,
        "unoriented": posterior.unoriented,
        "graphs": contents.pool.packed(),
    }
    with writing(path) as file, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        with archive.open("manifest.json", "w") as member:
            member.write(json.dumps(manifest, indent=1, default=float).encode())
        for name, array in arrays.items():
            is_stored = name == "values" and array.size > MOST_DEFLATED_CELLS
            with archive.open(
                zipfile.ZipInfo(f"{name}.npy") if is_stored else f"{name}.npy", "w", force_zip64=True
            ) as member:
                np.save(member, array, allow_pickle=False)
    return path.expanduser()


def read_contents(path: Path) -> Contents:
    content = BytesIO(read_bytes(path / "result.upcause" if path.expanduser().is_dir() else path))
    try:
        with zipfile.ZipFile(content) as archive:
            manifest = json.loads(archive.read("manifest.json"))
            _expect(manifest["format"] == FORMAT and manifest["version"] >= 1)
            if manifest["version"] <= VERSION:
                members = (name for name in archive.namelist() if name.endswith(".npy"))
                return _contents(manifest, {name[:-4]: read_array(archive.open(name)) for name in members})
    except Exception:  # The archive, JSON and NumPy each have many ways to refuse broken bytes.
        raise InputError(
            f"{path.name} is damaged, or is no saved result. Save the result again, or use the result.upcause "
            "that `upcause discover --out` writes."
        ) from None
    raise InputError(
        f"{path.name} has version {manifest['version']} of the format, and this upcause reads up to {VERSION}. "
        "Install a newer upcause."
    )


def _contents(manifest: dict[str, Any], arrays: Arrays) -> Contents:
    columns, run = manifest["columns"], Run(**manifest["run"] | {"source": str(manifest["run"]["source"])})
    size, values, graphs = len(columns), arrays["values"], arrays["graphs"]
    labels = arrays["row_labels"] if manifest["row_labels"] is None else list(_from_json(manifest["row_labels"]))
    _expect(is_sound(manifest, arrays) and len(labels) == len(values))
    diagnostics = Diagnostics(**{key: _from_json(value) for key, value in manifest["diagnostics"].items()})
    table = Table(
        tuple(as_name(_from_json(column["name"])) for column in columns),
        tuple(Kind(column["kind"]) for column in columns),
        tuple(_from_json(column["levels"]) for column in columns),
        values,
        arrays["missing"],
        arrays["observed"],
        pd.Index(labels, name=_from_json(manifest["row_labels_name"]), tupleize_cols=False),
        _from_json(manifest["unused"]),
        run.source,
        notices=diagnostics.notices,
    )
    draw = partial(_draw_saved, graphs, size)
    posterior = Posterior(
        run.method,
        arrays["edge_probabilities"],
        arrays["best_graph"],
        draw,
        Convergence(diagnostics.converged, diagnostics.reasons),
        arrays["doubtful"],
        arrays["unoriented"],
    )
    fitted = manifest["fitted"] and _fitted(manifest["fitted"], arrays, table, run.seed)
    return Contents(
        table, posterior, Pool(draw, size, run.seed, graphs), diagnostics, run, manifest["equations"], fitted
    )


def _flattened(contents: Contents) -> tuple[dict[str, Any] | None, Arrays]:
    """A method's own equations or parameters. They have an order of the columns of their own."""
    fitted, arrays = contents.fitted, Arrays()
    if fitted is None:
        return None, arrays
    if isinstance(fitted, Parameters):
        names, units = fitted.names, fitted.units
        described = {
            "kind": "parameters",
            "form": fitted.equation.kind,
            "noise_variance": fitted.equation.noise_variance,
        }
        arrays |= dict(zip(("graphs", "parameters"), fitted.kept, strict=True))
    else:
        table, units, fit = fitted.recorded()
        names, equations = table.names, fit.equations
        described = {"kind": "networks" if equations.distorted else "lines"}
        arrays |= {"graph": fit.graph, "order": fit.order}
        arrays |= {} if equations.coefficients is None else {"coefficients": equations.coefficients}
        if isinstance(equations, Recorded):
            arrays |= {"inputs": equations.inputs, "undistorted": equations.undistorted, "driven": equations.driven}
    columns = np.array([contents.table.names.index(name) for name in names])
    arrays |= {"columns": columns, "centres": units.centres, "scales": units.scales}
    return described, {f"fitted/{name}": array for name, array in arrays.items()}


def _fitted(described: dict[str, Any], arrays: Arrays, table: Table, seed: int) -> Mechanisms | Parameters:
    own = {name.removeprefix("fitted/"): array for name, array in arrays.items() if name.startswith("fitted/")}
    arranged, units = (
        table.rearranged(np.arange(len(table.values)), own["columns"]),
        Units(own["centres"], own["scales"]),
    )
    if described["kind"] == "parameters":
        equation = ParametricForm(described["form"], len(table.names), described["noise_variance"])
        saved = own["graphs"], own["parameters"]
        return Parameters(
            arranged.names, units, equation, partial(_some_of, saved), np.argsort(own["columns"]), seed, saved
        )
    equations = (
        Lines(own["coefficients"])
        if described["kind"] == "lines"
        else Recorded(own.get("coefficients"), own["inputs"], own["undistorted"], own["driven"])
    )
    fit = Fit(own["graph"], own["order"], equations, np.zeros_like(own["graph"]), True, ())
    return Mechanisms(table.names, arranged, units, fit)


def _draw_saved(graphs: Packed, size: int, count: int, rng: np.random.Generator) -> Bools:
    return unpacked(_some_of((graphs,), count, rng)[0], size)


def _some_of(stacks: tuple[NDArray[Any], ...], count: int, rng: np.random.Generator) -> Any:
    """The same random entries of each stack."""
    chosen = evenly_drawn(len(stacks[0]), count, rng)
    return tuple(stack[chosen] for stack in stacks)


def _as_json(label: Hashable) -> Any:
    """Text, numbers and tuples keep their types. Anything else becomes text."""
    label = label.item() if isinstance(label, np.number | np.bool_) else label
    if isinstance(label, tuple):
        return [_as_json(part) for part in label]
    return label if isinstance(label, str | int | float | None) else str(label)


def _from_json(label: Any) -> Any:
    _expect(not isinstance(label, dict))
    return tuple(map(_from_json, label)) if isinstance(label, list) else label


def _expect(condition: object) -> None:
    if not condition:
        raise ValueError
