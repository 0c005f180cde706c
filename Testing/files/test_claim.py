import errno
import subprocess
import sys
from pathlib import Path

import pytest

import LowFieldDenoiseLib as lfd
from LowFieldDenoiseLib.io.claim import claim


def test_work_has_one_holder_at_a_time_and_leaves_no_lock_file(tmp_path):
    for _ in range(2):
        with claim(tmp_path / "lock") as first, claim(tmp_path / "lock") as second:
            assert (first, second) == (True, False)
    assert list(tmp_path.iterdir()) == []


def test_the_claim_of_a_job_that_died_is_free(tmp_path):
    script = (
        "import os, pathlib, sys; from LowFieldDenoiseLib.io.claim import claim\n"
        "with claim(pathlib.Path(sys.argv[1])): os._exit(0)"
    )
    root = Path(lfd.__file__).parents[1]
    subprocess.run([sys.executable, "-c", script, tmp_path / "lock"], cwd=root, check=True)
    assert (tmp_path / "lock").exists()
    with claim(tmp_path / "lock") as ours:
        assert ours


@pytest.mark.parametrize("number", [errno.ENOSYS, errno.ENOLCK])
def test_a_file_system_without_locks_lets_every_job_work(tmp_path, monkeypatch, number):
    def refuse(*arguments):
        raise OSError(number, "No locks")

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", refuse)
    (tmp_path / "lock").touch()
    with claim(tmp_path / "lock") as first, claim(tmp_path / "lock") as second:
        assert (first, second) == (True, True)
