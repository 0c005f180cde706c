import csv
import io
import re
from dataclasses import asdict

from LowFieldDenoiseLib.batch.loop import Outcome, Summary
from LowFieldDenoiseLib.batch.quality.report import quality_page, quality_table
from LowFieldDenoiseLib.inference.findings import Findings, ScanFindings


def done(name, snr=15.0, contrast="T2w", fallback=None, **second_scan):
    scans = ScanFindings(name=name, snr=snr), ScanFindings(name="second", snr=snr, **second_scan)
    findings = Findings(
        version="9",
        model="<i>mine",
        model_sha256="0123456789abcdef",
        device="cpu",
        resolution_mm=(1.5, 1.5, 5),
        snr_before=snr,
        snr_after=60,
        misfit=0.4,
        fallback=fallback,
        scans=scans,
        notes=(),
    )
    details = {"contrast": contrast, "remarks": [], "objective": "paired", "spacing_mm": [1, 1, 1]}
    return Outcome(name, "kept", result={"findings": asdict(findings), "picture": "", **details})


STUDY = Summary(
    (
        *(done(f"usual {snr}", snr) for snr in (14, 15, 15, 16, 17)),
        done("another contrast", 5, contrast="FLAIR"),
        done("noisy", 5),
        done("moved", shift_mm=(9, 0, 9)),
        done("ghosts", weight=0, problem="It has ghosts.", shift_mm=(40, 0, 0)),
        done("=<i>fallback", fallback="It held a NaN."),
        Outcome("taken", "busy"),
        Outcome("broken", "failed", "<i>Cut short."),
    )
)


def test_failures_fallbacks_and_outliers_come_first():
    rows = list(csv.DictReader(io.StringIO(quality_table(STUDY))))
    assert [(row["output"], row["status"]) for row in rows[:6]] == [
        ("broken", "failed"),
        ("'=<i>fallback", "only interpolated"),
        ("ghosts", "a scan did not fit"),
        ("noisy", "outlier"),
        ("moved", "outlier"),
        ("taken", "not finished yet"),
    ]
    assert {row["status"] for row in rows[6:]} == {"denoised"}
    assert [row["largest_shift_mm"] for row in rows[2:5]] == ["0.0", "0.0", "12.73"]


def test_the_page_needs_no_other_file_and_users_text_stays_text():
    page = quality_page(STUDY)
    assert "<i>" not in page
    assert all(
        link.startswith(("data:", "#")) for link in re.findall(r'(?:src|href)="(.*?)"', page)
    )
    assert page.index("broken") < page.index("noisy") < page.index("usual 14")


def test_the_methods_count_what_was_done():
    page = quality_page(STUDY)
    for words in (
        "20 scans were processed with LowFieldDenoise 9 into 10 volumes with 1.0 mm voxels",
        "(SHA-256 0123456789ab)",
        "For 9 volumes,",
        "1 scan was left out",
        "1 result failed this check",
        "2 further volumes were not made",
    ):
        assert words in page
    assert "another contrast of the same session" not in page
