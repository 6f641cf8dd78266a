import html
import json
import os
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest

import upcause

BROWSER = shutil.which("chromium") or shutil.which("chromium-browser")
# Appended to a copy of the report: it moves the slider, and writes down what a reader would see.
PROBE = """<script>
const links = [...document.querySelectorAll('path.link')];
const shown = () => links.filter(link => link.getBoundingClientRect().height).length;
const seen = {links: [shown()], names: [...document.querySelectorAll('.graph text')].map(text => text.textContent)};
for (const value of [0.05, 1]) {
  threshold.value = value;
  threshold.dispatchEvent(new Event('input'));
  seen.links.push(shown());
}
seen.scripts = document.scripts.length;
seen.requests = performance.getEntriesByType('resource').length;
seen.overflow = document.documentElement.scrollWidth > innerWidth;
seen.panels = document.querySelectorAll('.panel').length;
document.body.textContent = JSON.stringify(seen);
</script>"""


@pytest.mark.skipif(not BROWSER, reason="Chromium is not installed")
def test_the_report_works_offline_and_its_slider_moves_the_threshold(tmp_path):
    names = ["<script>alert(1)</script>", 'a"b', "=1+1", "</svg>", "plain"]
    noise = np.random.default_rng(0).normal(size=(60, 5))
    noise[:, 1:4] += noise[:, :1] * [2, 0.6, 0.3]
    result = upcause.discover(pd.DataFrame(noise, columns=names), model="gaussian")
    page = result.report(tmp_path / "report.html")
    page.write_text(page.read_text(encoding="utf-8") + PROBE, encoding="utf-8")
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-sync"
    flags += " --disable-component-update --dump-dom" + " --no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command = [BROWSER, *flags.split(), f"--user-data-dir={tmp_path / 'profile'}", page.as_uri()]
    dumped = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, check=True).stdout
    seen, adjacency = (
        json.loads(html.unescape(re.search("<body>(.*)</body>", dumped, re.DOTALL)[1])),
        result.edges()["adjacency"],
    )
    assert seen["links"] == [(adjacency.round(4) >= least).sum() for least in (0.5, 0.05, 1)]
    assert seen["links"][1] > seen["links"][0] > seen["links"][2]
    assert seen["names"] == names
    assert (seen["scripts"], seen["requests"], seen["overflow"]) == (1, 0, False)
    assert seen["panels"] == seen["links"][0]
