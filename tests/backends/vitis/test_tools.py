"""Running AMD's tools, with shell scripts in their place."""

import os
import select
import shlex
import signal
import threading

import pytest

import hcl
from hcl.backends.vitis import tools
from tests.backends.vitis.reports import sample

SYNTHESISE = """
mkdir -p work/hls/syn/report
cp answer.xml work/hls/syn/report/csynth.xml
"""
UNIFIED = "--mode hls --config hls_config.cfg --work_dir work"


@pytest.fixture
def project(tmp_path):
    folder = tmp_path / "a b; $(exit)"
    folder.mkdir()
    for name in ("kernel.cpp", "hls_config.cfg", "run.tcl", "bd.tcl"):
        (folder / name).touch()
        os.utime(folder / name, (1, 1))
    (folder / "answer.xml").write_text(sample())
    return folder


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Hides any real installation, and puts a script on PATH that records how it was called."""
    folder = tmp_path / "my tools" / "bin"
    folder.mkdir(parents=True)
    path = shlex.quote(os.environ["PATH"])
    monkeypatch.setenv("PATH", str(folder))
    for variable in ("XILINX_VITIS", "XILINX_HLS", "XILINX_VIVADO"):
        monkeypatch.delenv(variable, raising=False)

    def install(name, body=""):
        record = f'echo "{name} $* [$HCL_STEPS]" >> calls'
        (folder / name).write_text(f"#!/bin/sh\nPATH={path}\n{record}\n{body}\n")
        (folder / name).chmod(0o755)
        return folder

    return install


def calls(project):
    return (project / "calls").read_text().splitlines()


def test_the_unified_tools_run_each_step_with_a_log_and_a_display(project, install, capsys):
    install("v++", f"{SYNTHESISE}echo 'INFO: [HLS 200-111] Finished binding'")
    install("vitis-run")
    logs = tools.run(project, "impl|cosim|csim")
    assert calls(project) == [
        f"vitis-run --csim {UNIFIED} [csim]",
        f"v++ -c {UNIFIED} [csyn]",
        f"vitis-run --cosim {UNIFIED} [cosim]",
        f"vitis-run --impl {UNIFIED} [impl]",
    ]
    assert "Finished binding" in logs[1].read_text()
    assert "Finished binding" in capsys.readouterr().err
    assert tools.current_report(project).latency == (20, 900)


@pytest.mark.parametrize("name", ["vitis_hls", "vivado_hls"])
def test_an_older_tool_is_found_through_its_variable(project, install, monkeypatch, name):
    install("v++")  # before 2023 it had no HLS mode, and there was no vitis-run
    monkeypatch.setenv("XILINX_HLS", str(install(name, SYNTHESISE).parent))
    monkeypatch.setenv("PATH", "")
    tools.run(project, "cosim", progress=False)
    assert calls(project) == [f"{name} -f run.tcl [csyn cosim]"]


def test_scripts_run_in_vitis_run_and_vivado(project, install):
    for name in ("v++", "vitis-run", "vivado"):
        install(name)
    tools.run(project, "csim", script=True)
    tools.run_vivado(project, "bd.tcl")
    expected = ["vitis-run --mode hls --tcl run.tcl [csim]", "vivado -mode batch -source bd.tcl []"]
    assert calls(project) == expected


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("echo 'ERROR: [HLS 200-70] no part'; seq 99", r"(?s)reported an error.*70\] no part"),
        ("echo 'k.cpp:3: error: oops' >&2; seq 99; exit 2", r"(?s)status 2.*3: error: oops"),
        (r"printf 'no licence \377'; exit 1", r"(?s)status 1.*no licence.*csyn\.log"),
        ("echo 'INFO: *** C/RTL co-simulation finished: FAIL ***'", "finished: FAIL"),
        ("kill -9 $$", "killed by signal 9"),
        ("echo 'INFO: 0 errors'", "left no new report"),
    ],
)
def test_a_failure_quotes_its_cause_even_if_an_old_report_exists(project, install, body, message):
    old = project / "work/hls/syn/report/csynth.xml"
    old.parent.mkdir(parents=True)
    old.write_text(sample())
    os.utime(old, (2, 2))
    install("vitis_hls", body)
    with pytest.raises(hcl.ToolError, match=message):
        tools.run(project, "csyn")


def test_a_missing_tool_or_project_is_named(project, install):
    with pytest.raises(hcl.ToolError, match=r"(?s)cannot find `vitis-run`.*settings64\.sh"):
        tools.run(project, "csim")
    install("vitis_hls")
    with pytest.raises(hcl.ToolError, match=r"has no `run\.tcl`"):
        tools.run(project / "absent", "csim")


@pytest.mark.parametrize("stop", [KeyboardInterrupt, hcl.ToolError])
def test_an_interrupt_or_a_timeout_ends_the_tools_children_too(project, install, stop):
    """The child ignores SIGTERM and holds a pipe open, which ends only when the child does."""
    os.mkfifo(project / "alive")
    pipe = os.open(project / "alive", os.O_RDONLY | os.O_NONBLOCK)
    install("vitis_hls", "(trap '' TERM; echo; exec sleep 300) > alive &\nwait")

    def press_ctrl_c():
        select.select([pipe], [], [], 60)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    if stop is KeyboardInterrupt:
        threading.Timer(0.3, press_ctrl_c).start()
    with pytest.raises(stop):
        tools.run(project, "csim", timeout=60 if stop is KeyboardInterrupt else 0.5)
    while select.select([pipe], [], [], 30)[0] and os.read(pipe, 1):
        pass
    assert os.read(pipe, 1) == b""
    os.close(pipe)


def test_a_report_is_not_shown_once_a_source_has_changed(project, install):
    install("vitis_hls", SYNTHESISE)
    tools.run(project, "csyn")
    later = (project / "work/hls/syn/report/csynth.xml").stat().st_mtime + 1
    os.utime(project / "kernel.cpp", (later, later))
    with pytest.raises(hcl.HCLError, match=r"out of date: `kernel\.cpp`"):
        tools.current_report(project)
    assert tools.current_report(project, ["run.tcl"]).top == "blur"


def test_an_edit_during_synthesis_outdates_its_report(project, install):
    install("vitis_hls", f"sleep 0.1; touch kernel.cpp; sleep 0.1{SYNTHESISE}")
    tools.run(project, "csyn")
    with pytest.raises(hcl.HCLError, match="out of date"):
        tools.current_report(project)
