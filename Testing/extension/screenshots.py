"""Retakes docs/images/slicer-*.png. Run it in desktop Slicer, as docs/slicer.md shows.

Its arguments are the NIfTI scans of one visit, whose middle slices must show no face.
"""

import sys
from pathlib import Path

import slicer
from PIL import Image

sys.path.insert(0, str(Path(__file__).parent))

from desktop_driver import run

IMAGES = Path(__file__).resolve().parents[2] / "docs" / "images"


def save(name):
    file = IMAGES / f"slicer-{name}.png"
    slicer.util.forceRenderAllViews()
    slicer.util.mainWindow().grab().save(str(file))
    # Half the palette is kept for greys, or the scans would look smoother than they are.
    picture = Image.open(file).convert("RGB")
    colours = picture.quantize(128, Image.Quantize.MAXCOVERAGE).getpalette()[: 3 * 128]
    palette = Image.new("P", (1, 1))
    palette.putpalette([grey for grey in range(0, 256, 2) for _ in "RGB"] + colours)
    picture.quantize(palette=palette, dither=Image.Dither.NONE).save(file, optimize=True)


def take_screenshots(driver):
    ui = driver.ui
    slicer.util.setPythonConsoleVisible(False)
    slicer.util.setStatusBarVisible(False)
    slicer.util.setDataProbeVisible(False)
    slicer.util.setApplicationLogoVisible(False)
    driver.press(ui.sampleButton)
    driver.press(ui.simulateButton)
    driver.press(ui.denoiseButton)
    save("reference")
    driver.choose(ui.figureComboBox, "removed")
    save("removed")
    driver.choose(ui.modelComboBox, "both")
    driver.press(ui.denoiseButton)
    driver.choose(ui.figureComboBox, "reference")
    save("models")
    slicer.mrmlScene.Clear()
    for file in sys.argv[1:]:
        if file.endswith(".nii.gz"):
            slicer.util.loadVolume(file)
    driver.pause(0.5)
    driver.press(ui.denoiseButton)
    save("visit")


run(take_screenshots)
