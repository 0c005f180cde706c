"""The work itself: thin calls of the library, made in the child process."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

import LowFieldDenoiseLib as lfd
from LowFieldDenoiseLib.models.description import load_model

from .protocol import Image

Reply = dict[str, Any]

# The rest of the progress bar is for the maps.
_DENOISING_SHARE = 0.85


@dataclass(frozen=True)
class Context:
    """The job's own folder, `report(fraction, message, **details)` and `preview(content)`."""

    folder: Path
    report: Callable[..., None]
    preview: Callable[[Any], None]


def warm_up() -> None:
    """Does the slow imports while the user is still choosing a scan."""
    lfd.Denoiser, lfd.compare, lfd.simulate  # noqa: B018


def sample(context: Context) -> Reply:
    return {"image": _image(lfd.sample())}


def simulate(context: Context, *, scan: Image, **settings: Any) -> Reply:
    context.report(0, "Simulating")
    return {"image": _image(lfd.simulate(_volume(scan), **settings))}


def denoise(
    context: Context, *, scan: Image, models: list[str], device: str, backend: str | None
) -> Reply:
    volume = _volume(scan)
    restorations, previews = [], []
    for index, model in enumerate(models):

        def report(fraction: float, message: str, done: int = index) -> None:
            context.report(_DENOISING_SHARE * (done + fraction) / len(models), message)

        # A folder whose model has been replaced must not be answered from the cache.
        checksums = str(load_model(model).description.sha256)
        denoiser = _denoiser(model, device, backend, checksums)
        started = time.monotonic()
        restoration = denoiser.restore(volume, progress=report)
        image, seconds = _image(restoration.result), round(time.monotonic() - started, 2)
        previews.append({"image": image, "device": restoration.device, "seconds": seconds})
        restorations.append(restoration)
    context.preview(previews)
    context.report(_DENOISING_SHARE, "Mapping what was removed")
    return {
        "results": [
            {
                "removed": _map(restoration.removed),
                "uncertainty": _map(restoration.uncertainty),
                "snr_before": restoration.snr_before,
                "snr_after": restoration.snr_after,
                "notes": list(restoration.notes),
            }
            for restoration in restorations
        ],
        "between": _between([restoration.result for restoration in restorations]),
    }


def compare(
    context: Context, *, before: Image | None, images: list[Image], reference: Image, align: bool
) -> Reply:
    truth = _volume(reference)
    scans = [*images, before] if before else images
    comparisons = []
    for index, scan in enumerate(scans):
        context.report(index / len(scans), "Aligning and scoring" if align else "Scoring")
        comparisons.append(lfd.compare(_volume(scan), truth, align=align))

    def scored(comparison: lfd.Comparison) -> Reply:
        aligned = _image(comparison.image) if align else None
        return {"psnr": comparison.psnr, "ssim": comparison.ssim, "aligned": aligned}

    after = comparisons[: len(images)]
    return {
        "before": scored(comparisons[-1]) if before else None,
        "results": [{**scored(each), "difference": _map(each.difference)} for each in after],
        "between": _between([each.image for each in after]) if align else None,
    }


def export_dicom(context: Context, *, series: list[Reply], dicom_files: list[str]) -> Reply:
    for index, each in enumerate(series):
        context.report(index / len(series), "Writing DICOM")
        processing = f"LowFieldDenoise {lfd.__version__} {each['model']}"
        metadata = {"dicom_files": dicom_files, "processing": processing}
        lfd.write(replace(_volume(each["image"]), metadata=metadata), f"{each['folder']}/")
    return {}


def train(
    context: Context,
    *,
    kind: str,
    high_field: str | list[str | Image],
    low_field: str | list[str | Image] | None,
    **settings: Any,
) -> Reply:
    def as_files(scans: str | list[str | Image], side: str) -> Any:
        if isinstance(scans, str):
            return scans
        files = []
        for index, scan in enumerate(scans):
            if isinstance(scan, Image):
                files.append(context.folder / f"{side}-{index}.nii")
                lfd.write(_volume(scan), files[-1])
            else:
                files.append(Path(scan))
        return files

    def report(progress: Any) -> None:
        context.report(progress.fraction, f"Step {progress.step}", **asdict(progress))

    folder = lfd.train(
        kind,
        high_field=as_files(high_field, "high"),
        low_field=as_files(low_field, "low") if low_field else None,
        progress=report,
        **settings,
    )
    return {"folder": folder}


TASKS: dict[str, Callable[..., Reply]] = {
    task.__name__: task for task in (sample, simulate, denoise, compare, export_dicom, train)
}


@lru_cache(maxsize=2)
def _denoiser(model: str, device: str, backend: Any, checksums: str) -> lfd.Denoiser:
    return lfd.Denoiser(model, device, backend=backend)


def _volume(image: Image) -> lfd.Volume:
    return lfd.Volume(np.ascontiguousarray(image.voxels, dtype=np.float32), image.ijk_to_ras)


def _image(volume: lfd.Volume) -> Image:
    return Image(volume.voxels, volume.ijk_to_ras)


def _map(volume: lfd.Volume) -> Reply:
    """A map with the end of its colour scale, which a few extreme voxels do not set."""
    limit = np.percentile(np.abs(volume.voxels[::2, ::2, ::2]), 99.9)
    return {"image": _image(volume), "limit": float(f"{limit:.2g}") or 1.0}


def _between(volumes: list[lfd.Volume]) -> Reply | None:
    """The second model's result minus the first's. Both lie on one grid."""
    if len(volumes) != 2:
        return None
    return _map(volumes[1].with_voxels(volumes[1].voxels - volumes[0].voxels))
