"""The report: one HTML file that needs no network and no scripts."""

import warnings
from base64 import b64encode
from io import BytesIO
from typing import Any

import jinja2

from upcause.results import drawing
from upcause.results.mechanisms import Mechanisms


def render_report(mechanisms: Mechanisms | None, **content: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("upcause.results"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    curves = _as_png(mechanisms) if mechanisms and mechanisms.distorted else None
    return environment.get_template("report.html").render(
        style=drawing, mechanisms=mechanisms, curves=curves, **content
    )


def _as_png(mechanisms: Mechanisms) -> str:
    from matplotlib.figure import Figure

    picture = BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        mechanisms.plot(Figure()).savefig(picture, format="png", dpi=110)
    return b64encode(picture.getvalue()).decode()
