"""Top-level statements under IPython, whose front ends say which cell is running."""

import pytest
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

import hcl

CELLS = {
    "input": "import hcl; A = hcl.placeholder((2,), 'A')",
    "add": "hcl.update(A, lambda i: A[i] + 1, 'add');",
    "double": "B = hcl.compute((2,), lambda x: A[x] * 2, 'B')",
    "look": "assert A[0].dtype == 'int32'",
    "schedule": "s = hcl.create_schedule([A, B])",
}


@pytest.fixture
def notebook(monkeypatch, tmp_path):
    """Runs cells by their ids, and gives the last schedule."""
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    shell = InteractiveShell(config=Config(HistoryManager={"enabled": False}))
    shell.restore_sys_module_state()
    monkeypatch.setattr("IPython.get_ipython", lambda: shell)

    def run(*ids, **edited):
        for each in ids:
            shell.run_cell((CELLS | edited)[each], cell_id=each).raise_error()
        return shell.user_ns.get("s")

    return run


@pytest.mark.parametrize(
    "ids",
    [
        "input add add double double",
        "input add double add double",
        "input add double input add double",
        "input look add double look",
    ],
)
def test_cells_that_ran_again_give_the_program_of_one_run(notebook, ids):
    once = notebook("input", "add", "double", "schedule")
    again = notebook(*ids.split(), "schedule")
    assert str(again) == str(once)
    assert hcl.build(again)([1, 2]).asnumpy().tolist() == [4, 6]


def test_an_edited_cell_replaces_its_earlier_run_and_a_copy_of_it_does_not(notebook):
    notebook("input", "add", add="hcl.update(A, lambda i: A[i] + 100);")
    s = notebook("add", "copy", "double", "schedule", copy=CELLS["add"])
    assert hcl.build(s)([1, 2]).asnumpy().tolist() == [6, 8]


def test_a_later_cell_that_did_not_run_again_is_warned_of(notebook):
    with pytest.warns(hcl.APIWarning, match="left out") as caught:
        notebook("input", "double", "add", "double", "schedule")
    assert [each.message.line.text for each in caught] == [CELLS["add"]]
