import shutil
import struct
import subprocess
import sys
import time

import nibabel
import numpy as np
import pytest
from faults.harness import HEAD_IJK_TO_RAS, file_size_limit, head, needs_posix, only_line, run
from files.checks import contents
from files.makers import edit_dicom, oblique, save_multiframe, save_nifti, save_with_itk

from LowFieldDenoiseLib.cli import main

needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")


def memory_cap(spare_mb):
    """Counts from what the libraries have mapped, which differs from one machine to the next."""
    return f"""
import resource
from LowFieldDenoiseLib.inference import denoiser
def cap(event, arguments):
    if event == "open" and str(arguments[0]).endswith("big.nii"):
        if resource.getrlimit(resource.RLIMIT_AS)[0] == resource.RLIM_INFINITY:
            mapped = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
            resource.setrlimit(resource.RLIMIT_AS, (mapped + {spare_mb} * 2**20,) * 2)
sys.addaudithook(cap)
"""


@needs_posix
@pytest.mark.parametrize("name", ["out.nii.gz", "out.dcm", "series"])
def test_a_file_size_limit_gives_one_line_and_keeps_the_earlier_output(tmp_path, name):
    source = save_multiframe(tmp_path / "in.dcm", head(), HEAD_IJK_TO_RAS)
    assert main(["simulate", str(source), str(tmp_path / name)]) == 0
    before = contents(tmp_path)
    result = run("denoise", source, tmp_path / name, "--overwrite", before=file_size_limit(4000))
    assert "file size limit" in only_line(result)
    assert contents(tmp_path) == before


@needs_linux
def test_a_disk_with_room_for_only_one_of_two_outputs_gets_neither(tmp_path, scan):
    disk = tmp_path / "disk"
    disk.mkdir()
    # The file system lives in a private namespace and goes with it, so list it from inside.
    mount = 'mount -t tmpfs -o size=1m none "$0" || exit; "$@"; status=$?; ls -A "$0"; exit $status'
    on_small_disk = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, disk]
    if not shutil.which("unshare") or subprocess.run([*on_small_disk, "true"]).returncode:
        pytest.skip("needs permission to mount a small file system")
    outputs = disk / "out.nii", "--uncertainty", disk / "error.nii"
    line = only_line(run("denoise", scan, *outputs, under=on_small_disk))
    assert "error.nii: the disk is full" in line


@needs_linux
@pytest.mark.parametrize("spare_mb", [20, 120])
def test_a_memory_cap_gives_one_line_and_no_output(tmp_path, spare_mb):
    big = np.tile(head(), (5, 5, 6))
    source = save_nifti(tmp_path / "big.nii", big, HEAD_IJK_TO_RAS)
    result = run("denoise", source, tmp_path / "out.nii", before=memory_cap(spare_mb))
    assert "memory" in only_line(result).lower()
    assert list(tmp_path.iterdir()) == [source]


def huge_nifti(path, shape=(30000,) * 3):
    header = nibabel.Nifti1Header()
    header.set_data_shape(shape)
    path.write_bytes(header.binaryblock + bytes(1000))


def huge_text_header(path):
    content = save_with_itk(path).read_bytes()
    path.write_bytes(content.replace(b" 7 6 5", b" 3000 3000 3000"))


def huge_mgh(path):
    content = save_nifti(path, kind=nibabel.MGHImage).read_bytes()
    path.write_bytes(content[:4] + struct.pack(">3i", *(2**20,) * 3) + content[16:])


@pytest.mark.parametrize(
    ("name", "make", "cause"),
    [
        ("a.nii", huge_nifti, "too large"),
        ("a.nrrd", huge_text_header, "too large"),
        ("a.mha", huge_text_header, "too large"),
        ("a.mgh", huge_mgh, "too large"),
        ("a.dcm", lambda path: edit_dicom(save_multiframe(path), Rows=65000), "too large"),
        (
            "frames.dcm",
            lambda path: edit_dicom(save_multiframe(path), NumberOfFrames=2**30),
            "damaged",
        ),
        ("short.nii", lambda path: huge_nifti(path, (750,) * 3), "cut short"),
        ("coarse.nii", lambda path: save_nifti(path, head(), oblique((50,) * 3)), "too large"),
        ("vast.nii", lambda path: save_nifti(path, head(), oblique((1500,) * 3)), "too large"),
    ],
)
def test_a_header_that_claims_too_much_is_refused_at_once(tmp_path, capfd, name, make, cause):
    make(tmp_path / name)
    started = time.process_time()
    assert main(["denoise", str(tmp_path / name), str(tmp_path / "out.nii")]) == 1
    assert time.process_time() - started < 2
    (line,) = capfd.readouterr().err.splitlines()
    assert cause in line
    assert list(tmp_path.iterdir()) == [tmp_path / name]


@needs_linux
@pytest.mark.parametrize("redirection", ["> /dev/full", ">&-"])
@pytest.mark.parametrize("command", ["compare", "simulate", "--help"])
def test_a_full_or_closed_standard_output_gives_one_line(tmp_path, scan, redirection, command):
    rest = {"compare": [scan, scan], "simulate": [tmp_path, tmp_path / "out"]}.get(command, [])
    result = run(command, *rest, under=["sh", "-c", f'exec "$@" {redirection}', "sh"])
    assert result.returncode == 1
    assert "standard output" in result.stderr.splitlines()[-1]
    assert "Traceback" not in result.stderr and "Exception" not in result.stderr


@needs_posix
def test_a_pipe_that_nobody_reads_gives_one_line():
    nobody_reads = "reading, writing = os.pipe(); os.dup2(writing, 1); os.close(reading)"
    assert "standard output" in only_line(run("--version", before=nobody_reads))
