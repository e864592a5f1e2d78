"""Each tutorial runs in a real kernel, where its own assertions check it against NumPy or SciPy."""

from pathlib import Path

import pytest

nbclient = pytest.importorskip("nbclient")
nbformat = pytest.importorskip("nbformat")

ROOT = Path(__file__).parents[1]


@pytest.fixture
def execute(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")  # the tests already use every core
    monkeypatch.delenv("MPLBACKEND", raising=False)

    def run(notebook, **options):
        resources = {"metadata": {"path": str(tmp_path)}}
        nbclient.NotebookClient(notebook, resources=resources, **options).execute()
        return [output for cell in notebook.cells for output in cell.get("outputs", ())]

    return run


@pytest.mark.parametrize("path", sorted(ROOT.glob("tutorials/*.ipynb")), ids=lambda path: path.stem)
def test_the_tutorial_runs_and_shows_its_results(path, execute):
    outputs = execute(nbformat.read(path, as_version=4))
    assert any("text/html" in each.get("data", ()) for each in outputs)


def test_prints_reach_the_cell_and_an_error_shows_its_line(execute):
    cells = [
        "import hcl\nA = hcl.placeholder((2,))",
        "def kernel(A):\n    hcl.print(A[0], 'saw %d')\n    A[0] = 6 // A[1]",
        "hcl.build(hcl.create_schedule([A], kernel))([7, 0])",
    ]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    printed, error = execute(notebook, allow_errors=True)
    assert printed.text == "saw 7"
    assert "division by zero\n  cell:3 | A[0] = 6 // A[1]" in error.evalue
    frames = "".join(error.traceback)
    assert "In[3]" in frames and "hcl/" not in frames
