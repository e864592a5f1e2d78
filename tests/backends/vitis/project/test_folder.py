import json
import warnings

import pytest

import hcl
from hcl.backends.vitis.project import folder


def contents(path):
    return {f.name: f.read_text() for f in path.iterdir() if f.name != folder.MANIFEST}


def test_a_file_that_is_right_already_is_not_touched(tmp_path):
    folder.write(tmp_path, {"a": "1", "b": "2"})
    before = (tmp_path / "a").stat()
    folder.write(tmp_path, {"a": "1", "b": "3"})
    after = (tmp_path / "a").stat()
    assert (after.st_ino, after.st_mtime_ns) == (before.st_ino, before.st_mtime_ns)
    assert contents(tmp_path) == {"a": "1", "b": "3"}


def test_an_edited_file_stays_and_the_new_text_goes_beside_it(tmp_path):
    folder.write(tmp_path, {"a": "1"})
    (tmp_path / "a").write_text("mine")
    with warnings.catch_warnings(action="error"):
        assert folder.write(tmp_path, {"a": "1"}) == ["a"]
    for text in "22":
        with pytest.warns(hcl.HCLWarning, match=r"`a\.new`"):
            folder.write(tmp_path, {"a": text})
        assert contents(tmp_path) == {"a": "mine", "a.new": "2"}
    (tmp_path / "a.new").write_text("mine too")
    with pytest.warns(hcl.HCLWarning, match=r"`a\.new\.new`"):
        folder.write(tmp_path, {"a": "3"})
    assert contents(tmp_path) == {"a": "mine", "a.new": "mine too", "a.new.new": "3"}
    (tmp_path / "a").unlink()
    folder.write(tmp_path, {"a": "3"})
    assert contents(tmp_path) == {"a": "3", "a.new": "mine too"}


def test_only_unedited_files_of_an_earlier_design_are_removed(tmp_path):
    folder.write(tmp_path, {"old": "1", "edited": "2"})
    (tmp_path / "edited").write_text("mine")
    (tmp_path / "added").write_text("notes")
    folder.write(tmp_path, {"new": "3"})
    assert contents(tmp_path) == {"edited": "mine", "added": "notes", "new": "3"}


@pytest.mark.parametrize("manifest", [None, "", "[]", '{"version": 1, "files": 3}'])
def test_without_a_sound_manifest_every_file_is_the_users(tmp_path, manifest):
    (tmp_path / "Makefile").write_text("mine")
    if manifest is not None:
        (tmp_path / folder.MANIFEST).write_text(manifest)
    with pytest.warns(hcl.HCLWarning, match="your changes"):
        folder.write(tmp_path, {"Makefile": "ours"})
    assert contents(tmp_path) == {"Makefile": "mine", "Makefile.new": "ours"}


def test_nothing_outside_the_folder_is_written_or_removed(tmp_path):
    project, outside = tmp_path / "project", tmp_path / "outside"
    outside.write_text("1")
    folder.write(project, {"a": "1"})
    manifest = json.loads((project / folder.MANIFEST).read_text())
    manifest["files"]["../outside"] = manifest["files"]["a"]
    (project / folder.MANIFEST).write_text(json.dumps(manifest))
    (project / "a").unlink()
    (project / "a").symlink_to(outside)
    with pytest.warns(hcl.HCLWarning):
        folder.write(project, {"a": "2"})
    assert outside.read_text() == "1" and (project / "a").is_symlink()


def test_a_project_of_another_format_is_refused(tmp_path):
    (tmp_path / folder.MANIFEST).write_text('{"version": 2}')
    with pytest.raises(hcl.HCLError, match="format 2"):
        folder.write(tmp_path, {"a": "1"})
    assert contents(tmp_path) == {}


def test_a_file_in_place_of_the_folder_is_an_error(tmp_path):
    (tmp_path / "file").write_text("mine")
    with pytest.raises(hcl.HCLError, match="cannot write the project"):
        folder.write(tmp_path / "file", {"a": "1"})
