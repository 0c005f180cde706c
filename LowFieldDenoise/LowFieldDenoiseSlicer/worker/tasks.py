"""The work itself: thin calls of the library, made in the child process."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import lru_cache, singledispatch
from pathlib import Path
from typing import TYPE_CHECKING, Any

import LowFieldDenoiseLib as lfd
from LowFieldDenoiseLib import io
from LowFieldDenoiseLib.evaluation.mismatch import find_mismatch
from LowFieldDenoiseLib.models.description import load_model
from LowFieldDenoiseLib.simulation import ground_truth

from . import maps, messages, protocol
from .messages import Image

if TYPE_CHECKING:
    from LowFieldDenoiseLib.training.progress import TrainingProgress

# The rest of the progress bar is for the maps.
_DENOISING_SHARE = 0.85


@dataclass(frozen=True)
class Context:
    folder: Path
    send: Callable[[messages.Event], None]

    def report(self, fraction: float, message: str) -> None:
        self.send(messages.Progress(float(fraction), message))


def warm_up() -> None:
    """Does the slow imports while the user is still choosing a scan."""
    lfd.Denoiser, lfd.compare_all, lfd.simulate  # noqa: B018
    import scipy.ndimage  # noqa: F401


@singledispatch
def answer(request: messages.Request[Any], context: Context) -> object:
    raise TypeError(f"{type(request).__name__} is not a request")


@answer.register
def _sample(request: messages.LoadSample, context: Context) -> Image:
    return Image.of(lfd.sample())


@answer.register
def _simulate(request: messages.Simulate, context: Context) -> messages.Simulated:
    context.report(0, "Simulating")
    clean, preset, seed = request.scan.to_volume(), request.preset, request.seed
    low = lfd.simulate(
        clean, preset=preset, snr=request.snr, spacing_mm=request.spacing_mm, seed=seed
    )
    truth = ground_truth(clean, preset=preset, seed=seed)
    return messages.Simulated(Image.of(low), None if truth is clean else Image.of(truth))


@answer.register
def _denoise(request: messages.Denoise, context: Context) -> messages.Denoised:
    scans = [scan.to_volume() for scan in request.scans]
    restorations, pictures = [], []
    for index, model in enumerate(request.models):

        def report(fraction: float, message: str, done: int = index) -> None:
            context.report(_DENOISING_SHARE * (done + fraction) / len(request.models), message)

        # A folder whose model has been replaced must not be answered from the cache.
        denoiser = _denoiser(model, request.device, request.backend, load_model(model).sha256)
        started = time.monotonic()
        restoration = denoiser.restore(scans[0], others=scans[1:], progress=report)
        image, findings = Image.of(restoration.result), restoration.findings
        if _is_a_result(request):
            note = "This scan seems to be a result already. Denoising twice loses detail."
            findings = replace(findings, notes=(*findings.notes, note))
        pictures.append(messages.Picture(image, findings, round(time.monotonic() - started, 2)))
        restorations.append(restoration)
    protocol.save(context.folder, protocol.PICTURES, pictures)
    context.send(messages.PicturesSaved())
    context.report(_DENOISING_SHARE, "Mapping what was removed")
    return maps.evidence(scans, restorations)


@answer.register
def _compare(request: messages.Compare, context: Context) -> messages.Compared:
    # Scoring takes voxels in any order, so they stay in VTK's, there and back.
    images = filter(None, [request.reference, request.before, *request.after])
    reference, *volumes = (image.to_volume(order="K") for image in images)
    mismatch = None if request.align else find_mismatch(volumes[0], reference)
    align = request.align or bool(mismatch)
    context.report(0.1, "Aligning and scoring" if align else "Scoring")
    comparisons = lfd.compare_all(volumes, reference, align=align)
    notes = [f"{mismatch} So they were aligned and their intensities matched."] if mismatch else []
    if align and comparisons[0].mismatch:
        notes = ["Even aligned, the two differ in contrast or anatomy, which lowers the scores."]

    def scored(each: lfd.Comparison, difference: messages.Map | None = None) -> messages.Scored:
        aligned = Image.of(each.image) if align else None
        return messages.Scored(float(each.psnr), float(each.ssim), aligned, difference)

    after = comparisons[-len(request.after) :]
    return messages.Compared(
        before=scored(comparisons[0]) if request.before else None,
        after=[scored(each, maps.in_head(each.difference, reference)) for each in after],
        between=maps.between([each.image for each in after], reference) if align else None,
        coverage=float(comparisons[0].coverage),
        notes=notes,
    )


@answer.register
def _export_dicom(request: messages.ExportDicom, context: Context) -> messages.Exported:
    in_frame = []
    for index, series in enumerate(request.series):
        context.report(index / len(request.series), "Writing DICOM")
        volume = series.image.to_volume(
            processing=series.processing,
            dicom_files=series.source_files,
            other_dicom_files=series.other_files,
        )
        lfd.write(volume, f"{series.folder}/")
        in_frame.append(io.keeps_frame_of_reference(volume))
    return messages.Exported([series.folder for series in request.series], all(in_frame))


@answer.register
def _train(request: messages.Train, context: Context) -> Path:
    def as_file(scan: Path | Image, folder: Path) -> Path:
        if isinstance(scan, Path):
            return scan
        file = folder / f"{scan.name}.nii"
        while file.exists():
            file = file.with_stem(f"{file.stem}_")
        lfd.write(scan.to_volume(), file)
        return file

    def report(progress: TrainingProgress) -> None:
        context.send(
            messages.Progress(progress.fraction, f"Step {progress.step}", asdict(progress))
        )

    files: dict[str, Any] = {
        role: [as_file(scan, context.folder / role) for scan in scans]
        for role, scans in request.scans.items()
    }
    return lfd.train(request.kind, out=request.out, progress=report, **files, **request.settings)


@lru_cache(maxsize=2)
def _denoiser(model: str, device: str, backend: Any, sha256: str) -> lfd.Denoiser:
    return lfd.Denoiser(model, device, backend=backend)


def _is_a_result(request: messages.Denoise) -> bool:
    recorded = (request.file and io.read_provenance(request.file)) or {}
    return recorded.get("command") == "denoise" or messages.names_a_result(request.scans[0].name)
