"""Adapting the shipped models, and scoring them before and after.

    python benchmarks/adaptation.py preset|simulated|real CORPUS OUT [--minutes 2 | --steps N]

`preset` fine-tunes the DAE on swoop-t2. The others adapt the Cycle-GAN with no pairs: to a site
simulated from every sixth training subject, who then stays off the high-field side, or to the nine
55 mT slabs. OUT gets the adapted model and adaptation.jpg.
"""

from __future__ import annotations

import argparse
import logging
from pathlib import Path
from typing import Any

import numpy as np
from corpus import BRAINS, HEADS, print_table, reference
from matplotlib.figure import Figure
from measures import removed_over_air_noise

import LowFieldDenoiseLib as lfd
from LowFieldDenoiseLib.head import as_reference, bounding_box, head_mask
from LowFieldDenoiseLib.models.description import DESCRIPTION_FILE, load_model, shipped
from LowFieldDenoiseLib.resampling import resample
from LowFieldDenoiseLib.simulation import ground_truth
from LowFieldDenoiseLib.simulation.acquisition import Acquisition
from LowFieldDenoiseLib.simulation.presets import Preset
from LowFieldDenoiseLib.volume import AxisOrder

# The shipped model's scanners are either near cubic or in slices of 3 mm and more.
SITE = Preset("Fine, oblong and very noisy", Acquisition(spacing_mm=(1, 1, 2), snr=3))

Denoisers = dict[str, lfd.Denoiser]
Versions = dict[str, lfd.Volume]


def adapted(kind: str, options: argparse.Namespace, **data: Any) -> Denoisers:
    folder, start = options.out / "model", options.init or shipped(kind)
    if not (folder / DESCRIPTION_FILE).exists():
        length = {"steps": options.steps} if options.steps else {"minutes": options.minutes}
        validation = options.corpus / "validation"
        lfd.train(kind, init=start, out=folder, validation=validation, **length, **data)
    print("The adapted model's lesion tests:", *load_model(folder).description.lesion_tests)
    return {"Shipped": lfd.Denoiser(start), "Adapted": lfd.Denoiser(folder)}


def scored(denoisers: Denoisers, scanner: str | Preset, corpus: Path) -> list[Versions]:
    scores, pictures = {}, []
    for name in HEADS + BRAINS:
        high = reference(corpus, name)
        scan, truth = lfd.simulate(high, preset=scanner), ground_truth(high, preset=scanner)
        versions = {"Scan": scan} | {m: d.restore(scan).result for m, d in denoisers.items()}
        scores[name] = [each.psnr for each in lfd.compare_all(list(versions.values()), truth)]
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


def preset(high: list[Path], options: argparse.Namespace) -> list[Versions]:
    denoisers = adapted("dae", options, high_field=high, scanner="swoop-t2")
    return scored(denoisers, "swoop-t2", options.corpus)


def simulated(high: list[Path], options: argparse.Namespace) -> list[Versions]:
    site, patients = options.out / "site", high[::6]
    for seed, file in enumerate(patients, 1):
        if not (site / file.name).exists():
            scan = lfd.simulate(as_reference(lfd.read(file)), preset=SITE, seed=seed)
            lfd.write(scan, site / file.name)
    others = [file for file in high if file not in patients]
    denoisers = adapted("cyclegan", options, high_field=others, low_field=site)
    return scored(denoisers, SITE, options.corpus)


def real(high: list[Path], options: argparse.Namespace) -> list[Versions]:
    site = options.corpus / "lowfield"
    denoisers = adapted("cyclegan", options, high_field=high, low_field=site)
    rows, pictures = [], []
    for path in sorted(site.glob("*.nii.gz")):
        scan, name = lfd.read(path), path.name.removesuffix(".nii.gz").replace("_55mT_", " ")
        restored = {model: denoiser.restore(scan) for model, denoiser in denoisers.items()}
        removed = (removed_over_air_noise(each.removed, scan) for each in restored.values())
        snrs = (each.snr_after for each in restored.values())
        rows.append([name, *(f"{r:.2f}" for r in removed), *(f"{snr:.0f}" for snr in snrs)])
        if name in ("hku-6A T1w", "hku-7A T2w", "hku-7A FLAIR"):
            pictures.append({"Scan": scan} | {m: each.result for m, each in restored.items()})
    headings = [f"{measure}, {model}" for measure in ("Removed", "SNR") for model in denoisers]
    print_table("Removed over the air's noise, and the result's SNR", ["", *headings], rows)
    return pictures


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
    adaptations = {"preset": preset, "simulated": simulated, "real": real}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("adaptation", choices=adaptations)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--minutes", type=float, default=2)
    parser.add_argument("--steps", type=int, help="in place of minutes")
    parser.add_argument("--init", help="another model than the shipped one")
    parser.add_argument("--subjects", type=int, help="train on only this many")
    options = parser.parse_args()
    logging.basicConfig(format="%(message)s")
    logging.getLogger(lfd.__name__).setLevel(logging.INFO)
    high = sorted((options.corpus / "train").glob("*.nii.gz"))[: options.subjects]
    figure = picture(adaptations[options.adaptation](high, options))
    figure.savefig(options.out / "adaptation.jpg", dpi=80, pil_kwargs={"quality": 88})


if __name__ == "__main__":
    main()
