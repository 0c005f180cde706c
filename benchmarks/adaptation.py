"""Adapting the shipped Cycle-GAN to a site, with no pairs.

    python benchmarks/adaptation.py simulated CORPUS OUT [--minutes 15]
    python benchmarks/adaptation.py real CORPUS OUT [--minutes 15]

The simulated site's scans come from every sixth training subject, who then stays off the high-field
side. The real site is the nine 55 mT slabs. OUT gets the adapted model and adaptation.png.
"""

from __future__ import annotations

import argparse
from pathlib import Path

import numpy as np
from corpus import BRAINS, HEADS, print_table, reference
from matplotlib.figure import Figure

import LowFieldDenoiseLib as lfd
from LowFieldDenoiseLib.head import as_reference, bounding_box, head_mask
from LowFieldDenoiseLib.models.description import DESCRIPTION_FILE, load_model
from LowFieldDenoiseLib.resampling import resample
from LowFieldDenoiseLib.simulation.acquisition import Acquisition
from LowFieldDenoiseLib.simulation.presets import Preset
from LowFieldDenoiseLib.volume import AxisOrder

# The shipped model's scanners are either near cubic or in slices of 3 mm and more.
SITE = Preset("Fine, oblong and very noisy", Acquisition(spacing_mm=(1, 1, 2), snr=3))

Versions = dict[str, lfd.Volume]


def adapted(high: list[Path], low: Path, options: argparse.Namespace) -> dict[str, lfd.Denoiser]:
    folder = options.out / "model"
    if not (folder / DESCRIPTION_FILE).exists():
        sides = {"high_field": high, "low_field": low, "validation": options.corpus / "validation"}
        lfd.train("cyclegan", init="cyclegan", out=folder, minutes=options.minutes, **sides)
    print("The adapted model's lesion test:", load_model(folder).description.lesion_tests)
    return {"Shipped": lfd.Denoiser("cyclegan"), "Adapted": lfd.Denoiser(folder)}


def simulated(high: list[Path], options: argparse.Namespace) -> list[Versions]:
    site, patients = options.out / "site", high[::6]
    for seed, file in enumerate(patients, 1):
        if not (site / file.name).exists():
            scan = lfd.simulate(as_reference(lfd.read(file)), preset=SITE, seed=seed)
            lfd.write(scan, site / file.name)
    denoisers = adapted([file for file in high if file not in patients], site, options)
    scores, pictures = {}, []
    for name in HEADS + BRAINS:
        truth = reference(options.corpus, name)
        scan = lfd.simulate(truth, preset=SITE)
        versions = {"Scan": scan} | {m: d.restore(scan).result for m, d in denoisers.items()}
        scores[name] = [lfd.compare(each, truth).psnr for each in versions.values()]
        if name in (HEADS[2], BRAINS[0]):
            pictures.append({**versions, "Truth": truth})
    groups = {"Heads": HEADS, "Brains": BRAINS, "All six": HEADS + BRAINS}
    print_table(
        "PSNR, dB",
        ["", "Scan", *denoisers],
        (
            [group, *(f"{mean:.2f}" for mean in np.mean([scores[n] for n in names], axis=0))]
            for group, names in groups.items()
        ),
    )
    return pictures


def real(high: list[Path], options: argparse.Namespace) -> list[Versions]:
    site = options.corpus / "lowfield"
    denoisers = adapted(high, site, options)
    shown = ("6A_55mT_T1w", "7A_55mT_T2w", "7A_55mT_FLAIR")
    scans = [lfd.read(site / f"hku-{name}.nii.gz") for name in shown]
    return [{"Scan": s} | {m: d.restore(s).result for m, d in denoisers.items()} for s in scans]


def picture(rows: list[Versions]) -> Figure:
    figure = Figure(figsize=(2.6 * len(rows[0]), 3.2 * len(rows)), layout="constrained")
    for panels, versions in zip(figure.subplots(len(rows), len(rows[0])), rows, strict=True):
        last = list(versions.values())[-1]
        last = AxisOrder.to_ras(last.grid).of_volume(last)
        box = bounding_box(head_mask(last.voxels), 4)
        index = (box[2].start + 2 * box[2].stop) // 3
        for panel, (title, volume) in zip(panels, versions.items(), strict=True):
            shown = resample(volume, last.grid).voxels[box[0], box[1], index].T
            white = np.percentile(last.voxels[box[0], box[1], index], 99.5)
            panel.imshow(shown, "gray", vmin=0, vmax=white, origin="lower")
            panel.set(xticks=[], yticks=[], title=title if versions is rows[0] else "")
    return figure


def main() -> None:
    sites = {"simulated": simulated, "real": real}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("site", choices=sites)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--minutes", type=float, default=15)
    options = parser.parse_args()
    rows = sites[options.site](sorted((options.corpus / "train").glob("*.nii.gz")), options)
    picture(rows).savefig(options.out / "adaptation.png", dpi=90)


if __name__ == "__main__":
    main()
