import pytest

import hcl


def schedule():
    def kernel(A, total, wide):
        B = hcl.compute(A.shape, lambda y, x: A[y, x] + 1, "B")
        hcl.update(total, lambda i: total[i] + B[0, i], "add")

    shapes = [((4, 6), "A", hcl.Int(12)), ((6,), "total"), ((2,), "wide", hcl.Int(1100))]
    return hcl.create_schedule([hcl.placeholder(*each) for each in shapes], kernel)


@pytest.mark.parametrize(
    ("arguments", "options", "complaint"),
    [
        (("A", "axi"), {}, "choose from m_axi, axis, axilite, ram"),
        (("nothing", "axis"), {}, "no such tensor"),
        (("B", "axis"), {}, "does not enter or leave the accelerator"),
        (("A", "m_axi"), {"width": 48}, "choose a width from 16, 32, 64"),
        (("A", "m_axi"), {"width": 8}, "an element takes 16 bits"),
        (("A", "m_axi"), {"width": 2048}, "choose a width"),
        (("A", "m_axi"), {"width": 64.0}, "must be an integer"),
        (("A", "m_axi"), {"last": "row"}, "takes no `last`"),
        (("A", "ram"), {"width": 64}, "takes no `width`"),
        (("A", "axilite"), {"bank": 1}, "takes no `bank`"),
        (("A", "axis"), {"user": "line"}, '"row", "frame" or False'),
        (("A", "axis"), {"width": 64, "last": "row"}, "a row of 6 elements"),
        (("A", "m_axi"), {"bank": hcl.Platform.u280.xcel.BRAM}, "off-chip"),
        (("total", "axis"), {}, "both read and written"),
        (("wide", "axilite"), {}, "over 64 bits"),
        (("wide", "m_axi"), {}, "over 1024 bits"),
    ],
)
def test_a_port_that_cannot_be_built_is_refused_at_the_users_line(arguments, options, complaint):
    s = schedule()
    before = str(s.module)
    with pytest.raises(hcl.HCLError, match=complaint) as refusal:
        s.interface(*arguments, **options)
    assert refusal.value.line.file == __file__
    assert str(s.module) == before and not s.history


def test_a_kernel_runs_free_only_on_streams():
    s = schedule()
    s.interface("A", "axis")
    with pytest.raises(hcl.HCLError, match="`total`, `wide` are not"):
        s.free_running()


def test_the_options_of_to_and_of_interface_add_up_in_any_order():
    A, xcel = hcl.placeholder((8,), "A"), hcl.Platform.u280.xcel
    s = hcl.create_schedule([A], lambda A: hcl.compute((8,), lambda i: A[i] + 1, "B"))
    s.to(A, xcel, burst_len=64)
    s.to(A, xcel, local_buffer=True)
    s.interface(A, "m_axi", width=64)
    text = hcl.build(s, "vhls")
    assert "ap_uint<64> A[4]" in text and "A_buffer" in text and "read_burst_length=64" in text
    s.to(A, xcel, mode=hcl.IO.Stream)
    assert "hls::stream<ap_axiu<64, 0, 0, 0>> &A" in hcl.build(s, "vhls")
