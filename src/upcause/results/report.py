"""The report: one HTML file that needs no network and no scripts."""

from typing import Any

import jinja2

from upcause.results import drawing


def render_report(**content: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("upcause.results"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("report.html").render(style=drawing, **content)
