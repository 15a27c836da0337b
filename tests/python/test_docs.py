import re
from pathlib import Path

import pytest
from taichi.examples import vortex_street
from taichi.lang.config import Config

ROOT = Path(__file__).parents[2]


PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
NOT_FOR = {
    "docs/language.md": ["vulkan", "cuda"],  # Recursion, and faults that are raised at once.
    "docs/debugging.md": ["vulkan", "cuda"],  # The interpreter.
    "docs/interop.md": ["vulkan", "cuda"],  # Views for NumPy.
}


@pytest.mark.parametrize(
    "page", [str(page.relative_to(ROOT)) for page in PAGES if "```python" in page.read_text()]
)
def test_the_examples_of_a_page_run(page, import_source, arch):
    if arch in NOT_FOR.get(page, ()):
        pytest.skip("it shows what this back end lacks")
    examples = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    assert examples
    import_source("".join(examples))


def test_every_option_is_documented():
    page = (ROOT / "docs/options.md").read_text()
    assert [name for name in vars(Config()) if f"`{name}`" not in page] == []


@pytest.mark.only_on("cpu")
def test_the_demo_saves_a_picture(monkeypatch, tmp_path, capsys):
    monkeypatch.setattr("sys.argv", ["demo", "--steps=300", f"--picture={tmp_path}/demo.png"])
    vortex_street.main()
    assert "million cell updates" in capsys.readouterr().out
    assert vortex_street.ti.tools.imread(tmp_path / "demo.png")[1:-1, 1:-1].std() > 5
