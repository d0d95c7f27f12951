import re
import runpy
from pathlib import Path

import pytest
from PIL import Image

import limbal

ROOT = Path(__file__).parents[1]


def test_the_own_decoder_example_meets_its_target():
    assert runpy.run_path(str(ROOT / "examples/own_decoder.py"))["result"].image.mean() == pytest.approx(90, abs=1)


@pytest.mark.parametrize("page", ["README.md", "docs/editing.md", "docs/eye-model.md"])
def test_a_page_s_python_runs(page, eye, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Image.fromarray(eye()).save("eye.png")
    blocks, names = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL), {}
    for block in blocks:
        exec(block, names)
    assert "wider" in names or limbal.compare(eye(0, 1), names["result"].image).match


def test_links_between_pages_lead_somewhere():
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), (page, path)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
                assert anchor in [heading.lower().replace(" ", "-") for heading in headings], (page, anchor)
