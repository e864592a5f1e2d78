import pytest

import hcl
from tests.cases import Cases, refused, values

case = Cases()
RANGES = [(0, 5, 1), (2, 9, 3), (5, 0, -1), (7, -3, -4), (3, 3, 1), (4, 1, 2), (1, 4, -1)]


def digits(numbers):
    total = 0
    for number in numbers:
        total = total * 100 + number + 50
    return total


@case([list(each) for each in RANGES], gives=[digits(range(*r)) for r in RANGES for _ in "ab"])
def a_loop_counts_as_range_does(R):
    def count(*bounds):
        total = hcl.scalar(0, dtype="int64")
        with hcl.for_(*bounds) as i:
            total.v = total.v * 100 + i + 50
        return total

    return values(*(count(*bounds) for n, r in enumerate(RANGES) for bounds in (r, R[n])))


@case([1, 6, 2], gives=[9])
def bounds_are_read_once(A):
    total = hcl.scalar(0)
    with hcl.for_(A[0], A[1], A[2]) as i:
        hcl.update(A, lambda k: 100)
        total.v += i
    return total


@case([-5, 0, 2, 7], gives=[1, 4, 2, 2])
def branches_chain_and_any_nonzero_is_true(A):
    def classify(i):
        with hcl.if_(A[i] < 0):
            hcl.return_(1)
        with hcl.elif_(A[i] & 2):
            hcl.return_(2)
        with hcl.elif_(False):
            pass
        with hcl.else_():
            hcl.return_(4)

    return hcl.compute((4,), classify)


@case([0, 199, 300], gives=[0, 199 * 199, -1])
def a_chain_may_have_hundreds_of_branches(A):
    def square(i):
        with hcl.if_(A[i] == 0):
            hcl.return_(0)
        for k in range(1, 200):
            with hcl.elif_(A[i] == k):
                hcl.return_(k * k)
        return -1

    return hcl.compute((3,), square)


@case([5, 3, 9, 1], gives=[1, 3, 5, 9])
def and_stops_before_a_load_outside_the_array(A):
    with hcl.for_(1, 4) as i:
        key, j = hcl.scalar(A[i]), hcl.scalar(i - 1)
        with hcl.while_(hcl.and_(j.v >= 0, key.v < A[j.v])):
            A[j.v + 1] = A[j.v]
            j.v -= 1
        A[j.v + 1] = key.v


@case([0, 4], gives=[1, 0, 1, 1, 0, 0, 3])
def logic_and_select_evaluate_only_what_they_need(A):
    logic = hcl.and_(), hcl.or_(), hcl.not_(A[0]), hcl.or_(A[0] == 0, 1 / A[0]), hcl.not_(A[1])
    return values(*logic, *(hcl.select(A[i] != 0, 12 / A[i], 0) for i in range(2)))


@case(gives=([6], [4]))
def break_leaves_the_innermost_loop():
    total, n = hcl.scalar(0), hcl.scalar(0)
    with hcl.while_(True):
        with hcl.for_(0, 100) as j:
            with hcl.if_(j == n.v):
                hcl.break_()
            total.v += 1
        n.v += 1
        with hcl.if_(n.v == 4):
            hcl.break_()
    return total, n


@case([[3, 8], [8, 5]], gives=[1, 3, -1, 10])
def return_leaves_nested_loops_at_once(A):
    visits = hcl.scalar(0)

    @hcl.def_()
    def find(T, x):
        with hcl.for_(0, 2) as i, hcl.for_(0, 2) as j:
            visits.v += 1
            with hcl.if_(T[i, j] == x):
                hcl.return_(2 * i + j)
        return -1

    return values(find(A, 8), find(A, 5), find(A, 0), visits)


@case([[1, 2], [3, 4]], [10, 20], gives=([[11, 22], [6, 8]], [20, 40]))
def tensors_and_views_pass_by_reference_even_twice(A, B):
    @hcl.def_([(2,), (2,)])
    def add_to(target, source):
        hcl.update(target, lambda i: target[i] + source[i])

    add_to(A[0], B)
    add_to(A[1], A[1])
    add_to(source=B, target=B)


@case([300], ([1.5], "fixed8_4"), gives=[600, 3, 88, 2])
def a_function_is_traced_for_each_signature_and_honours_its_types(A, B):
    twice = hcl.def_()(lambda x: x + x)
    narrow = hcl.def_(dtypes=["int8"])(lambda x: x + x)
    whole = hcl.def_(ret_dtype="uint2", name="whole")(lambda x: x + 5)
    return values(twice(A[0]), twice(B[0]), narrow(A[0]), whole(B[0]))


@case([0, 0, 0], gives=[0, 10, 20])
def a_function_captures_counters_and_tensors(A):
    with hcl.for_(0, 3) as i:

        @hcl.def_()
        def put(scale):
            A[i] = i * scale

        put(10)


@case([1], gives=[1 + 7 + 2])
def a_load_after_a_call_sees_what_it_wrote(A):
    @hcl.def_()
    def bump():
        A[0] += 1
        return 7

    return values(A[0] + bump() + hcl.select(True, A[0], 0))


@case([1, 2], gives=([1, 3], [2, 5]))
def each_instance_has_its_own_state(A):
    def accumulate(X):
        total = hcl.state((1,), "total")

        def step(i):
            total.v += X[i]
            return total.v

        return hcl.compute(X.shape, step, "sums")

    first, second = hcl.instantiate(accumulate, "acc", count=2)
    once = first(A)
    return once, second(hcl.compute((2,), lambda i: A[i] + 1))


@case([0], gives=([0, 0], [0]))
def a_tensor_is_zero_if_the_block_that_makes_it_never_ran(A):
    with hcl.if_(A[0]):
        B = hcl.compute((2,), lambda i: 7)
        t = hcl.scalar(7)
    return B, values(t)


test_simulator, test_cpp = case.tests()


@pytest.mark.parametrize("target", [None, "csim"])
def test_prints_come_in_program_order_with_exact_digits(target, capsys):
    def kernel(A, W):
        hcl.print(A)
        hcl.print(W[0])
        hcl.print((A[0, 1], W[0], -1, 65), "%5.2f|%d|%x|%c 100%%\n")
        hcl.print((), "done\n")

    inputs = hcl.placeholder((2, 2), "A", "fixed8_2"), hcl.placeholder((1,), "W", "int200")
    hcl.build(hcl.create_schedule(inputs, kernel), target)([[1, -0.25], [2, 3]], [-(10**50) - 1])
    assert capsys.readouterr().out.splitlines() == [
        "A: Fixed(8, 2)[2, 2]",
        "[[1.000, -0.250],",
        " [2.000, 3.000]]",
        f"{-(10**50) - 1} ",
        f"-0.25|{-(10**50) - 1}|ffffffff|A 100%",
        "done",
    ]


@pytest.mark.parametrize("target", [None, "csim"])
def test_a_failed_assertion_stops_the_kernel(target, capsys):
    def kernel(A):
        with hcl.if_(A[0] == 0):
            A[1] = 1
        hcl.assert_(A[0] < 5, "%d is too much\n", A[0])
        with hcl.else_():  # belongs to the `if_`, not to the assertion
            A[1] = 2
        hcl.print((), "went on\n")

    hcl.init()
    f = hcl.build(hcl.create_schedule([hcl.placeholder((2,))], kernel), target)
    with refused(hcl.AssertError, "7 is too much", "hcl.assert_"):
        f(hcl.asarray([7, 0]))
    a = hcl.asarray([3, 0])
    f(a)
    assert (a.asnumpy().tolist(), capsys.readouterr().out) == ([3, 2], "went on\n")
    hcl.init(raise_assert_exception=False)
    hcl.build(hcl.create_schedule([hcl.placeholder((2,))], kernel), target)(hcl.asarray([7, 0]))
    assert capsys.readouterr().out == "7 is too much\n"


def dangling_else(A):
    with hcl.else_():
        pass


def stray_break(A):
    with hcl.for_(0, 2):
        hcl.mutate((2,), lambda i: hcl.break_())


def stray_return(A):
    hcl.return_(A)


def escaped_counter(A):
    with hcl.for_(0, 2) as i:
        pass
    A[i] = 0


def recursion(A):
    forever = hcl.def_()(lambda x: forever(x))
    A[0] = forever(1)


def short_of_values(A):
    hcl.print(A[0], "%d %d")


def foreign_input(A, other=hcl.placeholder((1,), "other")):  # noqa: B008
    A[0] = other[0]


@pytest.mark.parametrize(
    ("kernel", "error", "message", "line"),
    [
        (dangling_else, hcl.APIError, "no hcl.if_ before it", "hcl.else_"),
        (stray_break, hcl.DSLError, "not within an hcl.for_", "hcl.break_"),
        (stray_return, hcl.DSLError, "not within an hcl.def_", "hcl.return_"),
        (escaped_counter, hcl.DSLError, "outside the loop", "A[i] = 0"),
        (recursion, hcl.DSLError, "calls itself", "forever(x)"),
        (short_of_values, hcl.HCLValueError, "more conversions", "hcl.print"),
        (foreign_input, hcl.DSLError, "`other` is not an input", "other[0]"),
    ],
)
def test_a_misplaced_statement_is_refused_at_its_line(kernel, error, message, line):
    with refused(error, message, line):
        hcl.create_schedule([hcl.placeholder((2,), "A")], kernel)
