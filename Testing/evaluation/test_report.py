import re

import numpy as np
import pytest
from scipy import stats

import LowFieldDenoiseLib as lfd
from LowFieldDenoiseLib.batch.page import Html
from LowFieldDenoiseLib.evaluation.comparison import sheet_of
from LowFieldDenoiseLib.evaluation.figures import Sheet
from LowFieldDenoiseLib.evaluation.protocol import Protocol
from LowFieldDenoiseLib.evaluation.report import examples, report_page
from LowFieldDenoiseLib.evaluation.statistics import paired_difference
from LowFieldDenoiseLib.evaluation.study import Score, Study


def study_of(**psnr):
    rows = {
        f"scan{index}": {m: Score(value, 0.5, 1.0) for m, value in zip(psnr, values, strict=True)}
        for index, values in enumerate(zip(*psnr.values(), strict=True))
    }
    return Study(rows, {}, {})


def test_the_paired_test_and_its_interval_agree_with_scipy():
    first, second = [30.1, 28.4, 31.0, 29.5], [29.0, 28.1, 29.2, 29.4]
    ours, theirs = paired_difference(first, second), stats.ttest_rel(first, second)
    assert ours.p == pytest.approx(theirs.pvalue)
    assert ours.mean + ours.margin == pytest.approx(theirs.confidence_interval().high)


def test_a_gain_over_a_negative_score_is_a_positive_share():
    study = study_of(before=[-10.0, -10.0], after=[-8.0, -8.0])
    page = report_page(study, Protocol("", "", {}), people=1, pictures=Html())
    assert re.search(r"after - before</td><td>\+2.00[^<]*</td><td>\+20.00%", page)
    assert "overstate the certainty" in page


def test_the_examples_are_the_best_method_s_median_and_worst_scans():
    study = study_of(weak=[1.0, 2.0, 3.0, 4.0, 5.0], strong=[30.0, 25.0, 21.0, 27.0, 28.0])
    assert examples(study) == {
        "The median case: scan3": "scan3",
        "The worst case: scan2": "scan2",
    }


def test_what_is_not_covered_is_not_drawn_as_a_difference(brain):
    slab = brain.cropped([slice(None), slice(0, 40), slice(None)])
    sheet = sheet_of({"slab": lfd.compare(slab, brain)})
    axial = sheet.columns[-1].planes[0]
    assert np.isnan(axial[40:]).all() and abs(axial[:40]).max() < 0.01
    assert "Not covered" in sheet.figure().legends[0].texts[-1].get_text()


def test_no_figure_holds_the_face():
    head = lfd.sample()
    sagittal = Sheet.of({"head": head}, {}).columns[0].planes[2]
    assert head.voxels[:, -60:, :60].max(axis=(1, 2))[60:120].all()
    assert not sagittal[:60, :60].any() and sagittal[90:, :60].any()
