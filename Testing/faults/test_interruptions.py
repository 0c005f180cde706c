import signal

import numpy as np
import pytest
from faults.harness import (
    HEAD_IJK_TO_RAS,
    head,
    needs_posix,
    only_line,
    run,
    signal_before_publishing,
    visible,
)
from files.checks import contents
from files.makers import save_nifti, save_series

import LowFieldDenoiseLib as lfd

pytestmark = needs_posix


def test_a_kill_leaves_nothing_that_looks_finished_and_harms_nothing(tmp_path, scan):
    (tmp_path / "out.nii.gz").write_text("an earlier result")
    before = contents(tmp_path)
    outputs = tmp_path / "out.nii.gz", "--removed", tmp_path / "removed.nrrd", "--overwrite"
    result = run("denoise", scan, *outputs, before=signal_before_publishing("SIGKILL", ".nii.gz"))
    assert result.returncode == -signal.SIGKILL
    assert visible(contents(tmp_path)) == before


@pytest.mark.parametrize("signal_name", ["SIGINT", "SIGTERM"])
def test_ctrl_c_and_a_scheduler_s_stop_leave_no_trace(tmp_path, signal_name):
    save_series(tmp_path / "in", head(), HEAD_IJK_TO_RAS)
    before = contents(tmp_path)
    arguments = tmp_path / "in", tmp_path / "out", "--uncertainty", tmp_path / "error.nii"
    result = run("denoise", *arguments, before=signal_before_publishing(signal_name, "out"))
    assert "Interrupted" in only_line(result)
    assert contents(tmp_path) == before


def test_a_cohort_that_was_killed_is_finished_and_tidied_by_a_rerun(tmp_path):
    for name in "abc":
        save_nifti(tmp_path / f"in/{name}.nii", head(), HEAD_IJK_TO_RAS)
    arguments = ["denoise", str(tmp_path / "in"), str(tmp_path / "out")]
    run(*arguments, before=signal_before_publishing("SIGKILL", "b.nii"))
    assert [file.name for file in tmp_path.glob("out/*.nii")] == ["a.nii"]
    rerun = run(*arguments)
    assert (rerun.returncode, rerun.stdout) == (0, "3 scans: 2 written, 1 already there.\n")
    assert not [name for name in contents(tmp_path / "out") if name.endswith((".partial", ".lock"))]
    first, *others = (lfd.read(tmp_path / f"out/{name}.nii").voxels for name in "abc")
    np.testing.assert_array_equal(others, [first] * 2)
