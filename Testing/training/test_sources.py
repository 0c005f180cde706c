import numpy as np
import pytest
from phantoms import phantom, write_cohort

import LowFieldDenoiseLib as lfd
from LowFieldDenoiseLib.training.data import gather
from LowFieldDenoiseLib.training.settings import choose_settings
from LowFieldDenoiseLib.training.sources import find_sources


def written(folder, *names):
    for seed, name in enumerate(names):
        lfd.write(phantom(seed, (36, 36, 36)), folder / name)
    return [folder / name for name in names]


def gathered(tmp_path, *places):
    return gather(choose_settings("dae", None, {}), find_sources(*places), tmp_path / "work")


def test_all_of_a_person_s_scans_are_held_out_together(tmp_path):
    names = (f"{who}_T2w_{plane}.nii" for who in ("ann", "bob") for plane in ("axial", "coronal"))
    counts = gathered(tmp_path, written(tmp_path, *names)).counts
    assert (counts.high_field_scans, counts.validation_scans) == (2, 2)


def test_files_of_one_name_in_two_people_s_folders_are_two_subjects(tmp_path):
    counts = gathered(tmp_path, written(tmp_path, "ann/T1.nii", "bob/T1.nii")).counts
    assert (counts.high_field_scans, counts.validation_scans) == (1, 1)


def test_a_person_among_both_training_and_validation_scans_is_refused(tmp_path):
    axial, coronal = written(tmp_path, "a/ann_T2w_axial.nii", "b/ann_T2w_coronal.nii")
    with pytest.raises(lfd.LowFieldError, match="among the training scans"):
        find_sources(axial.parent, validation=coronal.parent)


def test_a_mask_is_left_out_and_a_damaged_scan_stops_the_run_by_name(tmp_path):
    scans = write_cohort(tmp_path / "scans", 2)
    head = phantom(5)
    lfd.write(head.with_voxels(head.voxels > 50), scans / "outline.nii")
    assert gathered(tmp_path, scans).counts.high_field_scans == 1
    damaged = scans / "person1_T1w.nii"
    damaged.write_bytes(damaged.read_bytes()[:1000])
    with pytest.raises(lfd.LowFieldError, match=r"did not start.*person1_T1w"):
        gathered(tmp_path, scans)


def test_a_low_field_scan_with_no_partner_is_named(cohort, tmp_path):
    low = write_cohort(tmp_path / "low", 1, lfd.simulate, first_seed=7)
    with pytest.raises(lfd.LowFieldError, match=r"person7.*no counterparts"):
        gathered(tmp_path, cohort, low)


def test_pairs_are_held_out_even_when_validation_scans_are_given(cohort, tmp_path):
    low = write_cohort(tmp_path / "low", 3, lfd.simulate)
    data = gathered(tmp_path, cohort, low, write_cohort(tmp_path / "unseen", 1, first_seed=8))
    assert (data.counts.high_field_scans, data.counts.low_field_scans) == (2, 2)
    assert len(data.validator.cases.scored["pairs"]) == 1


@pytest.mark.parametrize(("is_adapting", "least", "most"), [(False, 1, 1), (True, 0.3, 0.8)])
def test_adapting_to_a_preset_goes_on_practising_other_scanners(
    cohort, tmp_path, is_adapting, least, most
):
    settings = choose_settings("dae", None, {"scanner": "thick", "patch_mm": 16})
    data = gather(settings, find_sources(cohort), tmp_path, is_adapting=is_adapting)
    rng = np.random.default_rng(0)
    sizes = np.array([data.draw(rng)[0].given.voxel_size for _ in range(30)])
    assert least <= np.mean((abs(sizes / (1.6, 1.6, 5) - 1) < 0.12).all(axis=1)) <= most
