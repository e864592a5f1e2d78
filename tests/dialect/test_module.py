import gc
import pickle
import random
import weakref

import pytest

import hcl
from hcl.dialect import ops, rewrite, views
from hcl.dialect.affine import Affine
from hcl.dialect.builder import Builder
from hcl.dialect.errors import Note
from hcl.dialect.interval import Interval
from hcl.dialect.module import Module


def traced():
    def kernel(A):
        K = hcl.const_tensor([1.5, -2], "K", "fixed100_70")
        return hcl.compute((2,), lambda i: A[1 - i] * K[i], "B", "ufixed9_3")

    return hcl.lower(hcl.create_schedule([hcl.placeholder((2,), "A", "fixed8_4")], kernel))


def test_mlir_parses_the_printed_module_and_its_bytecode_back():
    module = traced()
    assert '"hcl.mul"' in str(module)
    assert str(Module.parse(str(module))) == str(pickle.loads(pickle.dumps(module))) == str(module)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"hcl.mul"', '"hcl.multiply"'),
        ('"hcl.mul"', '"hcl.min"'),  # whose operands must have one type
        (', rounding = "trn"', ""),
    ],
)
def test_mlir_holds_ops_to_their_definition(old, new):
    with pytest.raises(hcl.HCLValueError, match="not a valid hcl module"):
        Module.parse(str(traced()).replace(old, new))


def test_a_store_of_another_type_fails_verification_as_a_compiler_bug():
    module = traced()
    build = Builder.at_end(module.top.body)
    build.store(build.constant(0, hcl.Int(8)), module.top.parameters[0], [0])
    with pytest.raises(hcl.InternalError, match="invalid IR after a test"):
        module.verify(after="a test")


def test_erasing_an_op_that_is_used_raises_instead_of_aborting():
    module = traced()
    with pytest.raises(hcl.InternalError, match="still used"):
        rewrite.erase(views.walk(module.op, ops.MUL.name)[0])


def test_dropping_a_module_frees_its_context():
    context = weakref.ref(traced().context)
    gc.collect()
    assert context() is None


def test_affine_forms_and_intervals_agree_with_python():
    rng = random.Random(0)
    for _ in range(500):
        at = {name: rng.randint(-9, 9) for name in "ij"}
        form, value = Affine.variable("i"), at["i"]
        for _ in range(5):
            k, name = rng.randint(1, 5), rng.choice("ij")
            form, value = rng.choice(
                [
                    (form // k, value // k),
                    (form % k, value % k),
                    (k - form * 2, k - value * 2),
                    (form + Affine.variable(name) * k, value + at[name] * k),
                    (form // k * k + form % k, value),
                ]
            )
        assert form.substitute(at) == eval(form.format(str), at.copy()) == value
        assert value in form.span(lambda name: Interval(at[name] - 1, at[name] + 2))


def test_an_error_shows_its_line_notes_and_hint_and_pickles():
    error = hcl.ScheduleError("cannot do it", hint="try this", notes=[Note("because")])
    assert str(error).splitlines() == [
        "cannot do it",
        f"  test_module.py:{error.line.number} | {error.line.text}",
        "note: because",
        "hint: try this",
    ]
    assert error.line.text.startswith("error = hcl.ScheduleError")
    assert str(pickle.loads(pickle.dumps(error))) == str(error)
