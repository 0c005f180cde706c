import os
import signal
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from extension.shipped_files import ROOT
from LowFieldDenoiseSlicer.worker import messages, protocol
from LowFieldDenoiseSlicer.worker.job import State
from LowFieldDenoiseSlicer.worker.messages import Image
from LowFieldDenoiseSlicer.worker.runner import Runner

import LowFieldDenoiseLib as lfd

needs_proc = pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's /proc")


@pytest.fixture
def runner(host, tmp_path):
    """Behind a launcher that starts Python as its child, as PythonSlicer does."""
    launcher = tmp_path / "launcher"
    launcher.write_text(f'#!/bin/sh\n"{sys.executable}" "$@"\nexit 1\n')
    launcher.chmod(0o755)
    (tmp_path / "scratch").mkdir()
    runner = Runner(replace(host, python=str(launcher), temporary_folder=tmp_path / "scratch"))
    yield runner
    runner.stop()


def denoise(runner, volume):
    return runner.start(messages.Denoise([Image.of(volume)], ["dae"], "cpu"), lambda reply: reply)


def workers_in(folder):
    found = []
    for file in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            if os.fsencode(folder / "LowFieldDenoise-") in file.read_bytes():
                found.append(int(file.parent.name))
        except OSError:
            continue
    return found


def eventually(condition, timeout_s):
    deadline = time.monotonic() + timeout_s
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


def test_a_message_keeps_its_voxels_number_type_and_geometry(tmp_path):
    image = Image(np.arange(24, dtype=np.int16).reshape(2, 3, 4), np.diag([1.5, -2, 5, 1]))
    protocol.save(tmp_path, "m", messages.Denoise([image], ["dae"], file=Path("ü")))
    loaded = protocol.load(tmp_path, "m")
    assert (loaded.file, loaded.scans[0].voxels.dtype) == (Path("ü"), np.int16)
    np.testing.assert_array_equal(loaded.scans[0].voxels, image.voxels)
    np.testing.assert_array_equal(loaded.scans[0].ijk_to_ras, image.ijk_to_ras)


def test_one_process_reports_progress_survives_a_refusal_and_keeps_no_scan(
    operations, small_low_field
):
    runner, fractions = operations.runner, []
    job = denoise(runner, small_low_field)
    job.watch(lambda job: fractions.append(job.fraction))
    process = runner.process
    with pytest.raises(lfd.LowFieldError, match="still running"):
        denoise(runner, small_low_field)
    job.wait()
    assert len(fractions) > 1 and fractions == sorted(fractions) and fractions[-1] == 1

    scan = Image(small_low_field.voxels, small_low_field.ijk_to_ras)
    with pytest.raises(lfd.LowFieldError, match="no preset 'nope'"):
        runner.start(messages.Simulate(scan, "nope"), print).wait()
    with pytest.raises(lfd.LowFieldError, match=r"unexpected.*TypeError"):
        runner.start(messages.Request(), print).wait()
    assert runner.process is process and process.alive
    assert [file.name for file in process.scratch.iterdir()] == ["log.txt"]


def test_cancelling_ends_the_worker_and_deletes_its_scans(host, small_low_field, tmp_path):
    runner = Runner(replace(host, temporary_folder=tmp_path))
    job, process = denoise(runner, small_low_field), runner.process
    job.cancel()
    assert job.state is State.CANCELLED and not process.alive
    assert list(tmp_path.iterdir()) == []


@needs_proc
def test_cancelling_ends_the_whole_process_tree_within_a_second(runner, small_low_field, tmp_path):
    job = denoise(runner, small_low_field)
    assert eventually(lambda: len(workers_in(tmp_path / "scratch")) == 2, 30)
    with pytest.raises(TimeoutError):
        job.wait(timeout_s=0)
    job.cancel()
    assert eventually(lambda: not workers_in(tmp_path / "scratch"), 1)
    assert job.state is State.CANCELLED
    assert list((tmp_path / "scratch").iterdir()) == []


@needs_proc
def test_a_crash_is_explained_and_the_next_job_works(runner, small_low_field, tmp_path):
    job = denoise(runner, small_low_field)
    assert eventually(lambda: len(workers_in(tmp_path / "scratch")) == 2, 30)
    (python,) = set(workers_in(tmp_path / "scratch")) - {runner.process.pid}
    os.kill(python, signal.SIGKILL)
    with pytest.raises(lfd.LowFieldError, match=r"stopped.*memory.*try again"):
        job.wait()
    assert list((tmp_path / "scratch").iterdir()) == []
    assert denoise(runner, small_low_field).wait().evidence[0].uncertainty.limit > 0


@needs_proc
def test_the_worker_cleans_up_after_a_slicer_that_was_killed(tmp_path):
    code = f"""
import os, sys, pathlib, numpy
sys.path[:0] = [{str(ROOT)!r}, {str(ROOT / "LowFieldDenoise")!r}]
from LowFieldDenoiseSlicer.worker.process import WorkerProcess
worker = WorkerProcess(sys.executable, pathlib.Path({str(tmp_path)!r}))
numpy.save(worker.scratch / "scan.npy", numpy.ones(9))
os.kill(os.getpid(), 9)
"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == -signal.SIGKILL
    assert eventually(lambda: not workers_in(tmp_path) and not list(tmp_path.iterdir()), 30)


def test_a_missing_temporary_folder_is_explained(host, tmp_path, small_low_field):
    runner = Runner(replace(host, temporary_folder=tmp_path / "gone"))
    with pytest.raises(lfd.LowFieldError, match="temporary folder"):
        denoise(runner, small_low_field)
    assert not runner.busy
