"""The panel's speed and responsiveness, on the scans that interfaces.py times and on a session.

Slicer --testing --additional-module-path $PWD/LowFieldDenoise \
    --python-script $PWD/benchmarks/panel.py -- HIGH_FIELD_HEAD
"""

from __future__ import annotations

import sys
import time
from itertools import pairwise
from pathlib import Path
from typing import Any

import qt
import slicer

_HERE = Path(__file__).resolve().parent
sys.path[:0] = [str(_HERE), str(_HERE.parent / "Testing" / "extension")]

from LowFieldDenoiseSlicer.desktop.application import packages  # noqa: E402

# Reading the head takes packages that otherwise only the worker sees.
sys.path.append(str(packages()))

from corpus import print_table  # noqa: E402
from desktop_driver import run  # noqa: E402
from timing import best_seconds, sized_scans  # noqa: E402

import LowFieldDenoiseLib as lfd  # noqa: E402
from LowFieldDenoiseLib.simulation.session import simulate_session  # noqa: E402


def click(driver: Any, button: Any) -> tuple[float, float, float, float]:
    """Seconds to the picture and to the end, then the longest stall either side of the picture."""
    flow = driver.flow
    turns = [time.monotonic()]
    pictures: list[float] = []

    def on_turn() -> None:
        if not pictures and flow.status.text:
            slicer.util.forceRenderAllViews()
            pictures.append(time.monotonic())
        turns.append(time.monotonic())

    timer = qt.QTimer()
    timer.connect("timeout()", on_turn)
    timer.start(10)
    button.click()
    while flow.busy or not pictures:
        driver.pause(0.02)
    timer.stop()
    if flow.status.is_error:
        raise RuntimeError(flow.status.text)
    gaps = [(end - start, end >= pictures[0]) for start, end in pairwise(turns)]
    working, drawing = (max((g for g, late in gaps if late is n), default=0) for n in (False, True))
    return pictures[0] - turns[0], turns[-1] - turns[0], working, drawing


def time_scans(driver: Any, high: lfd.Volume, *low: lfd.Volume) -> dict[str, str]:
    slicer.mrmlScene.Clear()
    clean, scan, *others = (
        slicer.util.addVolumeFromArray(each.voxels.T, each.ijk_to_ras) for each in (high, *low)
    )
    ui, flow = driver.ui, driver.flow
    driver.pause(0.5)
    flow.select_scan(clean)
    driver.pause(0.2)
    simulating = click(driver, ui.simulateButton)[1]
    flow.select_scan(scan)
    flow.select_reference(clean)
    for other in others:
        flow.set_ticked(other, True)
    driver.pause(0.2)
    picture, end, working, drawing = click(driver, ui.denoiseButton)
    scoring = click(driver, ui.scoreButton)[1]
    in_console = best_seconds(lambda: driver.logic.denoise(scan, others=others), repeats=1)
    return {
        "**Simulate**, s": f"{simulating:.1f}",
        "**Denoise** to the picture, s": f"{picture:.1f}",
        "**Denoise** to the maps and scores, s": f"{end:.1f}",
        "**Score**, before and after, s": f"{scoring:.1f}",
        "`logic.denoise` with its maps, s": f"{in_console:.1f}",
        "Longest stall while denoising, ms": f"{1000 * working:.0f}",
        "Longest stall while drawing results, ms": f"{1000 * drawing:.0f}",
    }


def measure(driver: Any) -> None:
    scans = sized_scans(Path(sys.argv[-1]))
    # The first clicks start the background process and create the views.
    head = scans["Head"][0]
    session = head, *simulate_session(head).scans
    sizes = {"First clicks, head": scans["Head"], "Three planes": session, **scans}
    columns = {size: time_scans(driver, *each) for size, each in sizes.items()}
    rows = ([name, *(each[name] for each in columns.values())] for name in columns["Head"])
    print_table("In Slicer", ["", *columns], rows)
    driver.ui.denoiseButton.click()
    driver.pause(1.5)
    print(f"\nCancel takes {1000 * best_seconds(driver.ui.cancelButton.click, 1):.0f} ms.")


run(measure)
