"""Reading, finding, querying and showing synthesis reports."""

import dataclasses
import os
import re
from pathlib import Path

import pytest

import hcl
from hcl.report import Displayer, Loop, ReportError
from tests.backends.vitis.reports import sample

REAL = Path(__file__).parents[4] / "shared" / "reports"


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


@pytest.fixture
def load(tmp_path):
    return lambda text: hcl.Report.load(write(tmp_path / "csynth.xml", text))


def test_each_form_of_a_number_is_read(load):
    report = load(sample())
    assert (report.latency, report.interval) == ((20, 900), (21, None))
    assert (report.clock_ns, report.target_clock_ns) == (7.25, 10)
    assert report.resources == {"LUT": 5320, "FF": 41, "DSP": 3, "BRAM": 300, "URAM": 0}
    assert (report.fits, report.exceeded) == (False, ("BRAM",))
    assert report.loops == (
        Loop("row", 0, (8, 8), (16, 896), (2, 112), module="blur"),
        Loop("col", 1, (None, None), (110, 110), ii=2, depth=5, module="blur"),
    )


def test_a_loop_that_vitis_moved_into_a_module_is_back_in_its_nest(load):
    def loop(name, calls=""):
        return f"<{name}><TripCount>4</TripCount><InstanceList>{calls}</InstanceList></{name}>"

    outer = loop("y", "<Instance>grp_1</Instance>")
    modules = "".join(
        f"<Module><Name>{name}</Name><PerformanceEstimates><SummaryOfLoopLatency>{loops}"
        "</SummaryOfLoopLatency></PerformanceEstimates></Module>"
        for name, loops in (("blur_Pipeline_x", loop("x")), ("copy", loop("i")), ("blur", outer))
    )
    more = (
        "<RTLDesignHierarchy><Instance><InstName>grp_1</InstName>"
        "<ModuleName>blur_Pipeline_x</ModuleName></Instance></RTLDesignHierarchy>"
        f"<ModuleInformation>{modules}</ModuleInformation>"
    )
    report = load(sample(loops=outer, more=more))
    assert [(each.name, each.level) for each in report.loops] == [("y", 0), ("x", 1), ("i", 0)]


@pytest.mark.parametrize(
    "place",
    [
        "csynth.xml",
        "work/hls/syn/report/csynth.xml",
        "out.prj/solution1/syn/report/blur_csynth.xml",
        "_x/blur/blur/blur/solution/syn/report/csynth.xml",
    ],
)
def test_a_folder_is_searched_and_nothing_is_cached(tmp_path, place):
    for latency in (900, 120):
        write(tmp_path / place, sample(latency))
        assert hcl.Report.load(tmp_path).latency.worst == latency


def test_the_newest_report_of_a_design_wins_and_two_designs_need_a_choice(tmp_path):
    os.utime(write(tmp_path / "z/syn/report/csynth.xml", sample(1)), (1, 1))
    write(tmp_path / "a/syn/report/csynth.xml", sample(2))
    write(tmp_path / "a/syn/report/part_csynth.xml", sample(3, "part"))
    assert hcl.Report.load(tmp_path).latency.worst == 2
    assert hcl.Report.load(tmp_path, top="part").latency.worst == 3
    write(tmp_path / "b/syn/report/csynth.xml", sample(4, "sharpen"))
    with pytest.raises(ReportError, match="several functions: blur, sharpen"):
        hcl.Report.load(tmp_path)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (" \n", "it is empty"),
        (sample()[:400], r"not well-formed XML \(.*line \d+"),
        ('<?xml version="1.0" encoding="nonsense"?><profile/>', "not well-formed"),
        ("<html/>", "starts with <html>"),
        ("<profile/>", "has no <PerformanceEstimates"),
        (sample("12x"), "<Worst-caseLatency> holds '12x'"),
        (sample("9" * 5000), "not a count"),
        (sample().replace("7.25", "nan"), "not a period"),
        ('<!DOCTYPE profile [<!ENTITY a "aa">]>' + sample(top="&a;"), "entities"),
        (sample(loops="<a><TripCount>1</TripCount>" * 3000 + "</a>" * 3000), "too deeply"),
    ],
    ids=range(10),
)
def test_a_damaged_report_is_refused_with_the_cause(load, text, message):
    with pytest.raises(ReportError, match=message):
        load(text)


def test_a_missing_report_is_refused(tmp_path):
    for path in (tmp_path, tmp_path / "absent.xml"):
        with pytest.raises(ReportError, match="there is no"):
            hcl.Report.load(path)


def test_the_tables_show_every_figure_and_names_stay_text(load):
    report = load(sample(top="&lt;script&gt;"))
    rows = [line.split() for line in str(report).splitlines()]
    assert ["LUT", "5,320", "53,200", "10.0%"] in rows
    assert ["+", "col", "?", "110", "-", "2", "5"] in rows
    html = report._repr_html_()
    assert "<script>" not in html and "&lt;script&gt;" in html and "16 to 896" in html
    assert "color" not in html and "needs more BRAM" in html


def test_an_estimate_says_so_wherever_it_shows(load):
    estimate = dataclasses.replace(load(sample()), is_estimate=True, notes=("a < b",))
    assert str(estimate).startswith("Estimate of blur") and str(estimate).endswith("a < b")
    assert "Estimate of blur" in estimate._repr_html_() and "a &lt; b" in estimate._repr_html_()


@pytest.fixture(params=["Displayer", "Report"])
def table(request, load):
    if request.param == "Report":
        return load(sample())
    summary = {
        "row": {
            "TripCount": "8",
            "Latency": {"range": {"min": "16", "max": "896"}},
            "AbsoluteTimeLatency": {"range": {"min": "160", "max": "8960"}},
            "col": {"TripCount": "undef", "Latency": "110", "PipelineII": "2"},
        }
    }
    displayer = Displayer("ns")
    displayer.init_table(summary)
    displayer.collect_data(summary)
    return displayer


def test_display_prints_and_returns_heterocls_layout(table, capsys):
    expected = (
        "      Trip Count Min Latency Max Latency Pipeline II\n"
        "row            8          16         896         N/A\n"
        "+ col      undef         110         110           2"
    )
    assert table.display(cols=["Trip Count", "Latency", "Pipeline II"]) == expected
    assert capsys.readouterr().out == expected + "\n"


def test_a_value_as_wide_as_its_heading_gets_one_more_space():
    table = Displayer("ns")
    table.collect_data({"i": {"Latency": "1234567"}})
    assert table.display(cols=["Latency"]) == "   Latency\ni  1234567"


def test_queries_choose_and_rank_rows(table):
    def labels(**query):
        return [line.strip() for line in table.display(cols=[], **query).split("\n")[1:]]

    assert labels(loops=["col", "row"]) == ["+ col", "row"]
    assert (labels(level=0), labels(level=-1)) == (["row"], [])
    assert table.get_max("Latency") == [("row", "896", 0), ("col", "110", 1)]
    assert table.get_max("Min Latency") == [("col", "110", 1), ("row", "16", 0)]
    with pytest.raises(hcl.HCLValueError, match="no column 'Speed'"):
        table.get_max("Speed")


@pytest.mark.skipif(not REAL.is_dir(), reason="no folder of real synthesis reports")
@pytest.mark.parametrize("path", sorted(REAL.glob("*.xml")), ids=lambda path: path.stem)
def test_a_real_report_agrees_with_a_search_of_its_text(path):
    text = path.read_text()

    def every(tag, within=text):
        found = re.findall(rf"<{tag}>(.*?)</{tag}>", within, re.DOTALL)
        return [[int(each) for each in re.findall(r"\d+", value)] or [None] for value in found]

    def first(tag):
        return every(tag)[0][0]

    report = hcl.Report.load(path)
    assert report.latency == (first("Best-caseLatency"), first("Worst-caseLatency"))
    assert report.interval == (first("Interval-min"), first("Interval-max"))
    tags = {"LUT": "LUT", "FF": "FF", "DSP": "DSP(?:48E)?", "BRAM": "BRAM_18K", "URAM": "URAM"}
    assert report.resources == {name: first(tag) for name, tag in tags.items()}
    assert report.clock_ns == float(re.search(r"<EstimatedClockPeriod>(.*?)<", text)[1])
    once = text.partition("<ModuleInformation>")[2] or text  # the modules repeat the top's loops
    for tag, field in (("TripCount", "trip_count"), ("Latency", "latency")):
        spans = [(each[0], each[-1]) for each in every(tag, once)]
        assert [getattr(loop, field) for loop in report.loops] == spans
    assert [[loop.ii] for loop in report.loops if loop.ii] == every("PipelineII", once)
    assert all(loop.name in str(report) for loop in report.loops)
