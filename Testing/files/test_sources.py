import pickle
import subprocess
import sys
from pathlib import Path

import nibabel
import numpy as np
import pytest
from files.checks import assert_same_scan, refusal
from files.makers import (
    IDENTIFIERS,
    link,
    oblique,
    save_multiframe,
    save_nifti,
    save_series,
    save_with_itk,
    speckle,
)

import LowFieldDenoiseLib as lfd
from LowFieldDenoiseLib import io
from LowFieldDenoiseLib.io.mirror import mirrored_names

ROOT = Path(lfd.__file__).parents[1]


def save_slicewise_mhd(path, data_file):
    slices = [path.with_name(f"z{k:02d}.raw") for k in range(5)]
    for file, plane in zip(slices, speckle().T, strict=True):
        file.write_bytes(plane.tobytes())
    header = save_with_itk(path).read_text()
    path.with_suffix(".raw").unlink()
    path.write_text(header.replace(f"{path.stem}.raw", data_file))
    return path


MAKERS = {
    "pair": lambda folder: save_nifti(folder / "a.img", kind=nibabel.Nifti1Pair),
    "spm": lambda folder: save_nifti(folder / "a.hdr", kind=nibabel.Spm2AnalyzeImage),
    "nhdr": lambda folder: save_with_itk(folder / "a.nhdr"),
    "mhd": lambda folder: save_with_itk(folder / "a.mhd", compressed=True),
    "list": lambda folder: save_slicewise_mhd(
        folder / "a.mhd", "LIST\n" + "\n".join(f"z{k:02d}.raw" for k in range(5))
    ),
    "pattern": lambda folder: save_slicewise_mhd(folder / "a.mhd", "z%02d.raw 0 4 1"),
    "slices": lambda folder: save_series(folder)[2],
}


@pytest.mark.parametrize("kind", MAKERS)
def test_a_source_knows_all_its_files_and_none_can_be_overwritten(tmp_path, kind):
    path = MAKERS[kind](tmp_path)
    source, (found,) = io.source_of(path), io.find_scans(tmp_path)
    assert set(source.files) == set(found.files) == set(tmp_path.iterdir())
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(source)).read().voxels, speckle())
    for file in source.files:
        for inputs in ([path], [source], io.Inputs([found])):
            assert "an input" in refusal(io.check_place, file, overwrite=True, inputs=inputs)


def test_nothing_that_is_shown_of_a_source_names_the_patient(tmp_path):
    save_series(tmp_path / "a")
    save_series(tmp_path / "a", number=4, SeriesDescription="Zdenka again")
    save_multiframe(tmp_path / "b/ZDENKA.MR.10.dcm")
    save_multiframe(tmp_path / "b/flair.dcm", number=11)
    scans = io.find_scans(tmp_path)
    names = list(mirrored_names(tmp_path, scans).values())
    assert sorted(names) == ["a/series-3/", "a/series-4/", "b/flair.dcm", "b/series-10.dcm"]
    assert [scan.read().metadata["name"] for scan in scans[:2]] == ["series 3 (T3 AXI)", "series 4"]
    shown = [
        text for scan in scans for text in (str(scan), scan.name, scan.stem, repr(scan.series))
    ]
    shown += [refusal(lfd.read, scan.path, series=99) for scan in scans]
    assert not [word for word in IDENTIFIERS if word.lower() in " ".join(shown).lower()]


def test_series_tell_their_patient_study_and_contrast_apart(tmp_path):
    changes = [{}, {}, {"PatientID": "2"}, {"StudyInstanceUID": "1.9"}, {"EchoTime": 7}]
    changes.append({"ContrastBolusAgent": "Gadobutrol"})
    for number, change in enumerate(changes):
        save_series(tmp_path, number=number, **{"EchoTime": 160, "RepetitionTime": 2000} | change)
    first, *others = (scan.series for scan in io.find_scans(tmp_path))
    assert (first.repetition_ms, first.echo_ms, first.inversion_ms) == (2000, 160, None)
    assert [
        [
            key
            for key in ("patient", "study", "contrast")
            if getattr(each, key) != getattr(first, key)
        ]
        for each in others
    ] == [[], ["patient"], ["study"], ["contrast"], ["contrast"]]


def test_only_a_reader_that_takes_a_choice_advises_an_option(tmp_path):
    echoes = save_nifti(tmp_path / "echoes.nii", speckle((7, 6, 5, 2)))
    for number in (3, 4):
        save_series(tmp_path / "export", number=number)
    assert "--volume" in refusal(lfd.read, echoes)
    assert "--series" in refusal(lfd.read, tmp_path / "export")
    for message in (
        refusal(io.as_volume, echoes),
        refusal(io.as_volume, io.source_of(echoes)),
        refusal(io.as_volume, tmp_path / "export"),
        refusal(lfd.read_grid, tmp_path / "export"),
    ):
        assert "holds 2" in message
        assert "--" not in message


@pytest.mark.parametrize("name", ["loop.nii", "loop.dcm", "loop"])
def test_a_link_to_itself_is_explained_and_harms_no_other_scan(tmp_path, name):
    scan, loop = save_nifti(tmp_path / "scan.nii"), link(tmp_path / name, tmp_path / name)
    assert "back to itself" in refusal(lfd.read, loop)
    assert "Cannot write" in refusal(io.check_destination, loop / "a.nii", overwrite=True)
    assert "Cannot write" in refusal(lfd.write, scan, loop / "a.nii")
    io.check_destination(tmp_path / "out.nii", overwrite=False, inputs=[scan, loop])
    *broken, found = io.find_scans(tmp_path, exclude=[loop])
    assert_same_scan(found.read(), speckle(), oblique())
    assert [bool(refusal(each.read)) for each in broken] == [True] * bool(loop.suffix)


def test_the_host_programs_nibabel_still_knows_dicom_after_a_read(tmp_path):
    script = (
        "import sys, LowFieldDenoiseLib as lfd; lfd.read(sys.argv[1]);"
        "import nibabel; sys.exit(not nibabel.nifti1.have_dicom)"
    )
    path = save_nifti(tmp_path / "a.nii")
    assert subprocess.run([sys.executable, "-c", script, path], cwd=ROOT).returncode == 0
