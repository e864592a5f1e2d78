from html.parser import HTMLParser

import numpy as np
import pytest

import hcl

HOSTILE = '<img src="x">&'


class Page(HTMLParser):
    def __init__(self, shown):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(shown._repr_html_())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attributes)

    def handle_data(self, data):
        self.text += data


@pytest.fixture
def s():
    def kernel(A):
        B = hcl.compute((4,), lambda i: A[i] + 1, HOSTILE)
        hcl.print((), HOSTILE)
        return hcl.compute((4,), lambda i: B[i] * A[i], "C")

    return hcl.create_schedule([hcl.placeholder((4,), "A")], kernel)


def test_code_is_shown_whole_with_names_as_text_and_nothing_fetched(s):
    for shown in (s, hcl.lower(s), hcl.build(s, "vhls")):
        page = Page(shown)
        assert str(shown).strip() in page.text
        assert not page.tags & {"img", "script", "link"}
        assert not page.attributes & {"src", "href"}


def test_the_graph_has_each_stage_and_names_its_channels(s):
    s.to(HOSTILE, s["C"], kind="pingpong")
    page = Page(s)
    assert {"svg", "rect", "path"} <= page.tags
    drawn = page.text[len(s.ast.strip()) :]
    assert all(text in drawn for text in ("pingpong", HOSTILE, "C"))


@pytest.mark.parametrize(
    ("shape", "remark"),
    [((), ""), ((3,), ""), ((2, 0), ""), ((30,), "[:10]"), ((2, 30, 4), "[0, :10, :4]")],
)
def test_an_array_shows_its_type_and_a_corner(shape, remark):
    text = Page(hcl.asarray(np.full(shape, 1.25), "fixed8_2")).text
    assert text.startswith(f"Fixed(8, 2){list(shape)}")
    assert ("1.25" in text) == (0 not in shape)
    assert text.partition("Showing ")[2].partition(". ")[0] == remark
