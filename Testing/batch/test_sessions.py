import json

import pytest
from files.checks import refusal
from files.makers import IDENTIFIERS, oblique, save_nifti, save_series, speckle

import LowFieldDenoiseLib as lfd
from LowFieldDenoiseLib.batch.sessions import counterpart, list_scans, scan_seed
from LowFieldDenoiseLib.batch.stacks import stacks_by_session


def save(folder, names):
    return [save_nifti(folder / f"{name}.nii") for name in names.split()]


def stacked(root):
    """Each session's results, with the number of scans behind each."""
    sessions = stacks_by_session(list_scans(root))
    return [{stack.name.removesuffix(".nii"): len(stack.scans) for stack in s} for s in sessions]


@pytest.mark.parametrize(
    ("names", "subject"),
    [
        ("ann_T2w_axial ann_T2w_coronal ann_FLAIR ann", "ann"),
        ("ann/T1 ann/visit2/T2_sag ann/ann_T1 T2/ann ann/2024-01-31/scan", "ann"),
        ("ann/NIfTI/T2_FSE_ax ann/3D_T1_SPGR ann/T2_(AXI)_-_Fast ann/T1_repeat", "ann"),
        ("hku-6A_55mT_T1w hku-6A_3Tref_T2w", "hku-6A"),
        ("ms-07_T1w ms-07_run-2_T1Gd", "ms-07"),
        ("sub-1/ses-a/anat/sub-1_ses-a_acq-x_T1w sub-1/anat/sub-1_rec-y_UNIT1", "sub-1"),
    ],
)
def test_one_person_is_one_subject_as_files_or_as_a_folder(tmp_path, names, subject):
    files = save(tmp_path, names)
    assert {scan.subject for scan in list_scans(tmp_path)} == {subject}
    assert {scan.subject for scan in list_scans(files)} == {subject}


@pytest.mark.parametrize(
    "names",
    [
        "ann/T1 bob/T1",
        "T1_01 T1_02",
        "PD_01_T2w HC_01_T2w",
        "max_T1 m_T1",
        "sub-1_T1w sub-10_T1w",
        "a/01_T2_ax b/01_T2_cor",
    ],
)
def test_two_people_are_two_subjects_and_two_sessions(tmp_path, names):
    files = save(tmp_path, names)
    for scans in list_scans(files), list_scans(tmp_path), list_scans(files[::-1]):
        assert len({scan.subject for scan in scans}) == len({scan.name for scan in scans}) == 2
    assert len(stacked(tmp_path)) == 2


def test_people_s_folders_can_be_named_one_by_one(tmp_path):
    save(tmp_path, "ann/T1 bob/T1")
    scans = list_scans([tmp_path / "ann", tmp_path / "bob"])
    assert [(s.name, s.subject) for s in scans] == [("ann/T1.nii", "ann"), ("bob/T1.nii", "bob")]


@pytest.mark.parametrize(
    ("names", "sessions"),
    [
        ("ann_T2w_axial ann_T2w_coronal ann_T1w_axial", [{"ann_T1w": 1, "ann_T2w": 2}]),
        ("ann/axial/T2 ann/sagittal/T2 ann/T2_FLAIR", [{"ann/T2_FLAIR": 1, "ann/T2": 2}]),
        ("ann/T2/axial ann/T2/coronal ann/T2/run-2", [{"ann/T2": 3}]),
        ("ann_axial ann_coronal", [{"ann_axial": 1, "ann_coronal": 1}]),
        ("ann_T1_T2_ax ann_T1_T2_cor", [{"ann_T1_T2_ax": 1, "ann_T1_T2_cor": 1}]),
        ("PD/ann_ax PD/ann_cor", [{"PD/ann_ax": 1, "PD/ann_cor": 1}]),
        ("ann_ses1_T2_ax ann_ses2_T2_cor", [{"ann_ses1_T2": 1}, {"ann_ses2_T2": 1}]),
        ("ann/T1/flair ann/T2/flair", [{"ann/T1/flair": 1}, {"ann/T2/flair": 1}]),
        ("ann/T1/T1w ann/T2/T2w", [{"ann/T1/T1w": 1, "ann/T2/T2w": 1}]),
        ("sub-1_acq-coro_T2w sub-1_acq-trans_T2w sub-1_acq-SAGI_T2w", [{"sub-1_T2w": 3}]),
        ("sub-1_acq-corrected_T2w", [{"sub-1_acq-corrected_T2w": 1}]),
        ("sub-1_acq-axifast_T2w sub-1_acq-corfast_T2w", [{"sub-1_acq-fast_T2w": 2}]),
        ("ann_3T_T2_ax ann_64mT_T2_cor", [{"ann_3T_T2": 1}, {"ann_64mT_T2": 1}]),
        (
            "sub-1_ses-a_acq-axi_T2w sub-1_ses-a_acq-cor_run-2_T2w sub-1_ses-b_acq-sag_T2w",
            [{"sub-1_ses-a_T2w": 2}, {"sub-1_ses-b_T2w": 1}],
        ),
        (
            "sub-1_T1w sub-1_acq-highres_T1w sub-1_ce-gd_T1w",
            [{"sub-1_T1w": 1, "sub-1_acq-highres_T1w": 1, "sub-1_ce-gd_T1w": 1}],
        ),
    ],
)
def test_only_scans_named_as_one_contrast_of_one_visit_are_fused(tmp_path, names, sessions):
    save(tmp_path, names)
    assert stacked(tmp_path) == sessions


def test_sidecars_keep_protocols_apart_and_their_names_distinct(tmp_path):
    for label, echo_s, field in (
        ("axi", 0.18, 0.064),
        ("corFast", 0.22, 0.064),
        ("axi_run-2", 0.18, 3),
        ("sag", 0.18, "3"),
    ):
        (file,) = save(tmp_path, f"sub-1_acq-{label}_T2w")
        fields = {"RepetitionTime": 2, "EchoTime": echo_s, "MagneticFieldStrength": field}
        file.with_suffix(".json").write_text(json.dumps(fields))
    assert stacked(tmp_path) == [{"sub-1_acq-axi_T2w": 2, "sub-1_acq-axi_run-2_T2w": 2}]


def test_a_result_lies_on_an_axial_scan_unless_that_is_a_slab(tmp_path):
    for name, spacing_mm, shape in (
        ("a_T2_cor", (1, 2, 1), (8, 4, 8)),
        ("a_T2_tra", (1, 1, 2), (8, 8, 4)),
        ("a_T2_ax", (1, 1, 2), (8, 8, 2)),
    ):
        save_nifti(tmp_path / f"{name}.nii", speckle(shape), oblique(spacing_mm))
    ((stack,),) = stacks_by_session(list_scans(tmp_path))
    assert [scan.stem for scan in stack.scans] == ["a_T2_tra", "a_T2_cor", "a_T2_ax"]


def test_dicom_goes_by_patient_study_and_protocol_and_not_by_folder(tmp_path):
    timed = {"RepetitionTime": 2000, "EchoTime": 160}
    series = [
        ("a/1", "T2 (AXI)", {}),
        ("a/2", "t2_tse_cor", {}),
        ("a/3", "T2 map", {}),
        ("a/4", "T1 AX", {}),
        ("a/5", "T1 COR+C", {}),
        ("a/6", "", timed),
        ("a/7", "", timed),
        ("a/8", "", timed | {"EchoTime": 150}),
        ("later", "T2 (SAG)", {"StudyInstanceUID": "1.2.4"}),
        ("a/1", "T2 (SAG)", {"PatientID": "other", "PatientName": "Bob"}),
    ]
    for number, (folder, description, rest) in enumerate(series, start=1):
        save_series(tmp_path / folder, number=number, SeriesDescription=description, **rest)
    assert sorted(sorted(session.values()) for session in stacked(tmp_path)) == [
        [1],
        [1],
        [1, 1, 1, 1, 2, 2],
    ]
    subjects = [scan.subject for scan in list_scans(tmp_path)]
    assert sorted(map(subjects.count, set(subjects))) == [1, 9]
    assert not [word for word in IDENTIFIERS if word in str(subjects)]


def test_scans_before_and_after_a_contrast_agent_differ_in_contrast(tmp_path):
    for number, text in enumerate(["pre-contrast", "Gray_White_Contrast", "post-contrast"]):
        save_series(tmp_path, number=number, SeriesDescription=f"T1 {text}")
    assert [scan.contrast for scan in list_scans(tmp_path)] == ["T1w", "T1w", "T1Gd"]


def test_two_patients_are_two_series_even_under_one_uid(tmp_path):
    save_series(tmp_path)
    save_series(tmp_path, prefix="bob", PatientID="other", PatientName="Bob")
    assert stacked(tmp_path) == [{"series-3-1/": 1}, {"series-3-2/": 1}]
    assert "3-2 (patient 2, T3 AXI" in refusal(lfd.read, tmp_path)


def test_a_short_name_inside_another_word_does_not_hide_a_contrast(tmp_path):
    for number, text in enumerate(["FLAIR axial", "FLAIR coronal", "FLAIR of Al"]):
        save_series(tmp_path, number=number, SeriesDescription=text, PatientName="De La Cruz^Al")
    assert [scan.contrast for scan in list_scans(tmp_path)] == ["FLAIR", "FLAIR", None]


def save_patients(root, places):
    """Each place is a folder and a patient's name, as in low/0001:ann."""
    for number, (folder, name) in enumerate(place.split(":") for place in places.split()):
        patient = {"PatientName": name, "PatientID": name, "PatientBirthDate": ""}
        uids = {"StudyInstanceUID": f"1.{number}", "SeriesInstanceUID": f"2.{number}"}
        save_series(root / folder, prefix=str(number), **patient, **uids)


@pytest.mark.parametrize(
    ("places", "expected"),
    [
        ("low:ann low:bob high:bob high:ann", "series-3-2/"),
        ("low:ann low:bob high:bob high:cid", None),
        ("low:ann low:bob high:bob", None),
        ("low/1:ann low/2:bob high/1:bob high/2:ann", "2/"),
        ("low/ann:L1 low/bob:L2 high/ann:H1 high/bob:H2", "ann/"),
        ("low/ann:Anonymous low/bob:Anonymous high/bob:Anonymous", None),
    ],
)
def test_a_dicom_counterpart_is_never_another_patient_of_a_like_name(tmp_path, places, expected):
    save_patients(tmp_path, places)
    scan, candidates = list_scans(tmp_path / "low")[0], list_scans(tmp_path / "high")
    if expected:
        assert counterpart(scan, candidates).name == expected
    else:
        assert "exactly one" in refusal(counterpart, scan, candidates)


@pytest.mark.parametrize("name", ["", "Anonymous"])
def test_unnamed_patients_go_by_their_folders(tmp_path, name):
    save_patients(tmp_path, f"ann/visit1:{name} ann/visit2:{name} bob:{name}")
    assert [scan.subject for scan in list_scans(tmp_path)] == ["ann", "ann", "bob"]


@pytest.mark.parametrize(
    ("image", "references", "expected"),
    [
        ("ann/T1", "ann/T1 ann/T2 bob/T1", "ann/T1"),
        ("ann_55mT_T2w_axial", "ann_3T_T1w ann_3T_T2w bob_3T_T2w", "ann_3T_T2w"),
        ("sub-1_run-2_desc-denoised_T1w", "sub-1_run-1_T1w sub-1_run-2_T1w", "sub-1_run-2_T1w"),
        ("sub-1_ses-b_acq-axi_T1w", "sub-1_ses-a_T1w sub-1_ses-b_T1w", "sub-1_ses-b_T1w"),
        (
            "sub-1_ses-b_acq-x_run-1_T1w",
            "sub-1_ses-a_acq-x_run-1_T1w sub-1_ses-b_T1w",
            "sub-1_ses-b_T1w",
        ),
        ("ann_T1w", "ann_brain_mask bob_brain_mask", "ann_brain_mask"),
        ("ann_T1w_bm4d", "ann_T1w bob_T1w", "ann_T1w"),
        ("ann_T2w", "ann_T1w bob_T2w", None),
        ("ann", "ann_T1w ann_T2w", None),
    ],
)
def test_a_counterpart_is_the_same_person_and_contrast_or_an_error(
    tmp_path, image, references, expected
):
    save(tmp_path / "low", image)
    save(tmp_path / "high", references)
    (scan,), candidates = list_scans(tmp_path / "low"), list_scans(tmp_path / "high")
    if expected:
        assert counterpart(scan, candidates).stem == expected
    else:
        assert "exactly one" in refusal(counterpart, scan, candidates)


def test_each_scan_has_a_seed_of_its_own():
    assert len({scan_seed(seed, name) for seed in (0, 1) for name in "ab"}) == 4
