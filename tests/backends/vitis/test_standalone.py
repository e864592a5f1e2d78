"""The emitted file by itself, under a `main` of the user's."""

import subprocess

import hcl
from hcl.backends.vitis.csim.toolchain import Toolchain

MAIN = """
int main() {
  for (int first : {7, 3, 7}) {
    ap_int<32> A[3] = {first, 0, 0};
    top(A);
    std::printf("%d %d\\n", A[1].to_int(), A[2].to_int());
  }
}
"""


def test_an_assertion_that_does_not_raise_returns_from_top_through_any_calls(tmp_path):
    @hcl.def_()
    def checked(x):
        hcl.assert_(x < 5, "%d is too much\n", x)
        return x + 1

    @hcl.def_()
    def step(T):
        T[1] = 1
        T[1] = checked(T[0])

    def kernel(A):
        step(A)
        A[2] = 9

    hcl.init(raise_assert_exception=False)
    s = hcl.create_schedule([hcl.placeholder((3,), "A")], kernel)
    source, program = tmp_path / "main.cpp", tmp_path / "main"
    source.write_text(hcl.build(s, "vhls") + MAIN)
    Toolchain.find().build(source, program, optimise=False)
    done = subprocess.run([program], capture_output=True, text=True, check=True)
    assert (done.stdout, done.stderr) == ("1 0\n4 9\n1 0\n", "7 is too much\n" * 2)
