"""Output files appear complete or not at all."""

import errno
import os
import stat
import subprocess
import sys

import numpy as np
import pytest

from brenier.errors import BrenierError
from brenier.io.output_paths import check_output_path
from brenier.io.writing import check_output_format, write_rows
from brenier.storage.paths import write_atomically

requires_posix = pytest.mark.skipif(os.name != "posix", reason="requires POSIX files")


def test_output_appears_only_on_success(tmp_path):
    path = tmp_path / "rows.csv"
    with write_atomically(path) as temporary:
        assert (temporary.parent, temporary.suffix) == (tmp_path, ".csv")
        temporary.write_text("new")
        assert not path.exists()
    assert path.read_text() == "new"
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    ("failure", "expected"),
    [(OSError(errno.ENOSPC, "No space"), BrenierError), (KeyboardInterrupt(), KeyboardInterrupt)],
)
def test_failure_keeps_the_previous_file(tmp_path, failure, expected):
    path = tmp_path / "rows.csv"
    path.write_text("old")
    with pytest.raises(expected), write_atomically(path) as temporary:
        temporary.write_text("half")
        raise failure
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


@requires_posix
def test_permissions_follow_the_umask_or_the_previous_file(tmp_path):
    path, plain = tmp_path / "rows.csv", tmp_path / "plain"
    plain.touch()
    write_rows(np.ones(2), path)
    assert path.stat().st_mode == plain.stat().st_mode
    path.chmod(0o600)
    write_rows(np.ones(2), path)
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


@requires_posix
def test_symbolic_link_and_pipe_are_not_replaced(tmp_path):
    link, target, pipe = tmp_path / "link.csv", tmp_path / "target.csv", tmp_path / "pipe"
    link.symlink_to(target)
    write_rows(np.array([1.5]), link)
    assert link.is_symlink()
    assert target.read_text() == "column_1\n1.5\n"

    os.mkfifo(pipe)
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        check_output_path(pipe)
        write_rows(np.array([1.5]), pipe)
        assert reader.read() == "column_1\n1.5\n"
    assert pipe.is_fifo()


@requires_posix
def test_redirected_standard_output_is_not_replaced(tmp_path):
    log = tmp_path / "log"
    log.write_text("before\n")
    code = "import numpy, brenier.io.writing as w; w.write_rows(numpy.ones(1), '/dev/stdout')"
    with log.open("a") as stream:
        subprocess.run([sys.executable, "-c", code], stdout=stream, check=True)
    assert log.read_text() == "before\ncolumn_1\n1\n"


def test_invalid_output_path_is_rejected(tmp_path):
    data = tmp_path / "data.csv"
    data.touch()
    os.link(data, tmp_path / "alias.csv")
    check_output_path(tmp_path / "new.csv", [data, None])
    for name, cause in [
        ("no/a.csv", "not exist"),
        ("", "is a (folder|directory)"),
        ("alias.csv", "an input"),
    ]:
        with pytest.raises(BrenierError, match=cause):
            check_output_path(tmp_path / name, [data])


def test_read_only_directory_is_rejected(tmp_path):
    tmp_path.chmod(0o500)
    try:
        if os.access(tmp_path, os.W_OK):
            pytest.skip("this user may write anywhere")
        with pytest.raises(BrenierError, match="read-only"):
            check_output_path(tmp_path / "rows.csv")
    finally:
        tmp_path.chmod(0o700)


def test_input_with_part_and_filter_is_rejected_as_output(tmp_path):
    (book := tmp_path / "book.xlsx").touch()
    with pytest.raises(BrenierError, match="also an input"):
        check_output_path(book, [f"{book}:Sheet2[group=a]"])
    with pytest.raises(BrenierError, match="whole file"):
        check_output_format(f"{book}:Sheet2")
