"""A dataset's column numbers survive the loss of one file, and are never made up anew."""

import pytest
from parties import cli

from hetero_pipelines.storage.column_registers import RegisterFiles, register_paths
from hetero_pipelines.storage.files import DamagedFile


def numbered(folder, *names):
    return RegisterFiles(folder).update("people", lambda known: known.with_columns(names)).names


@pytest.mark.parametrize("which", [0, 1])
@pytest.mark.parametrize("is_lost", [True, False])
def test_either_file_mends_the_other(tmp_path, which, is_lost):
    numbered(tmp_path, "a", "b")
    paths = register_paths(tmp_path, "people")
    if is_lost:
        paths[which].unlink()
    else:
        paths[which].write_bytes(paths[which].read_bytes().replace(b'"a"', b'"x"'))
    assert numbered(tmp_path, "c", "B") == ("a", "B", "c")
    assert paths[0].read_bytes() == paths[1].read_bytes()


def test_two_damaged_files_are_refused(tmp_path):
    numbered(tmp_path, "a", "b")
    for path in register_paths(tmp_path, "people"):
        path.write_text("{")
    with pytest.raises(DamagedFile, match="start afresh"):
        numbered(tmp_path, "b")


def test_verify_finds_a_lost_copy(tmp_path):
    numbered(tmp_path / "lender", "a")
    register_paths(tmp_path / "lender", "people")[1].unlink()
    assert "people.columns.copy is lost" in cli("verify", "--state", tmp_path, code=3)["log"]
