import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


@pytest.mark.parametrize(
    "page",
    [
        "README.md",
        "docs/reference.md",
        "docs/single-graph.md",
        "docs/gflownets.md",
        "docs/effects.md",
        "docs/direction.md",
    ],
)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scope = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)), scope)
    assert scope["result"].diagnostics.converged if "result" in scope else scope["answer"].verdict == "x->y"
