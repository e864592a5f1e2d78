import textwrap

import pytest

import hcl
from tests.passes.schedule.programs import product, scheduled


def assert_body(s, expected):
    """The lines under `def top` are `expected`."""
    body = textwrap.dedent(str(s).split("def top")[1].partition("\n")[2])
    assert body == textwrap.dedent(expected).strip()


def test_a_schedule_prints_as_its_loops_with_buffers_and_directives():
    s, _ = scheduled(product, (3, 4), (4, 5))
    s["S"].unroll(s["S"].split("j", 2)[1])
    assert str(s).startswith("def top(A: Int(32)[3, 4], B: Int(32)[4, 5], S: Int(32)[3, 5]):\n")
    assert_body(
        s,
        """
        with stage('S'):
            for i in range(3):
                for j.outer in range(3):
                    for j.inner in range(2):  # unroll
                        if 2 * j.outer + j.inner < 5:
                            sum: Int(32)
                            sum = 0
                            for k in range(4):
                                sum = sum + A[i, k] * B[k, 2 * j.outer + j.inner]
                            S[i, 2 * j.outer + j.inner] = sum
        """,
    )


@pytest.mark.parametrize(
    ("element", "text"),
    [
        (lambda A, x: A[x] - (A[0] - 1) * A[1], "A[x] - (A[0] - 1) * A[1]"),
        (lambda A, x: hcl.select(x > 0, A[x - 1], 0) + 1, "(A[x - 1] if x > 0 else 0) + 1"),
        (lambda A, x: hcl.cast(hcl.Int(4), A[x]) * 3, "cast(Int(4), A[x]) * 3"),
        (lambda A, x: A[A[x] & 3], "A[A[x] & 3]"),
    ],
)
def test_an_expression_reads_as_it_was_written(element, text):
    s, _ = scheduled(lambda A: hcl.compute((4,), lambda x: element(A, x), "S"), (4,))
    assert str(s).endswith(f"S[x] = {text}")


def test_control_flow_prints_as_python():
    def kernel(A):
        with hcl.while_(A[0] > 0):
            with hcl.if_(A[1] == 2):
                hcl.break_()
            with hcl.else_():
                hcl.print(A[0], "%d")

    assert_body(
        scheduled(kernel, (2,))[0],
        """
        while A[0] > 0:
            if A[1] == 2:
                break
            else:
                print('%d' % A[0])
        """,
    )


def test_a_shared_value_is_written_once():
    def kernel(A):
        x = A[0]
        for _ in range(40):
            x = x + x
        A[1] = x

    assert len(str(scheduled(kernel, (2,))[0])) < 2000
