import importlib
import pkgutil

import pytest

import hcl
import hcl_mlir
import heterocl
from hcl.dialect import errors


def test_heterocl_is_hcl():
    assert heterocl is hcl


def test_each_submodule_is_the_same_object_and_no_public_name_changes():
    public = dict(vars(hcl))
    for module in pkgutil.iter_modules(hcl.__path__):
        if module.name != "__main__":
            alias = importlib.import_module(f"heterocl.{module.name}")
            assert alias is importlib.import_module(f"hcl.{module.name}")
            assert alias.__name__ == alias.__spec__.name == f"hcl.{module.name}"
    assert all(getattr(hcl, name) is value for name, value in public.items())


def test_a_deep_module_loaded_first_through_the_alias_is_loaded_once(tmp_path, run_python):
    package = tmp_path / "extra" / "late"
    package.mkdir(parents=True)
    (package / "__init__.py").write_text("from .twin import twin")
    (package / "twin.py").write_text("print('twin')\ndef twin(): ...")
    (package / "deep.py").write_text("print('deep')\nclass Thing: ...")
    program = """
import heterocl
heterocl.__path__.append("extra")
from heterocl.late.deep import Thing
import heterocl.late.twin, hcl.late.deep
assert Thing is hcl.late.deep.Thing and Thing.__module__ == "hcl.late.deep"
assert callable(hcl.late.twin)
"""
    assert run_python("-c", program).split() == ["twin", "deep"]


def test_a_missing_submodule_is_reported_under_the_name_that_was_asked_for():
    with pytest.raises(ModuleNotFoundError, match=r"heterocl\.dialect\.nothing"):
        importlib.import_module("heterocl.dialect.nothing")


def test_hcl_mlir_has_the_same_exception_classes():
    assert {"HCLException", "APIError", "PassWarning"} <= set(hcl_mlir.exceptions.__all__)
    for name in hcl_mlir.exceptions.__all__:
        assert getattr(hcl_mlir, name) is getattr(errors, name)


def test_the_schedule_module_has_all_of_its_topic():
    from heterocl.schedule import Partition, create_schedule, customize

    assert (Partition, create_schedule, customize) == (
        hcl.Partition,
        hcl.create_schedule,
        hcl.customize,
    )
