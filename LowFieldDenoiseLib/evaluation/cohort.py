"""Scoring models over a folder of high-field scans, by simulating low field from each."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

from .. import io
from ..batch.loop import Skipped
from ..batch.sessions import Scan, list_scans, scan_seed, without_outputs_of
from ..head import as_reference, head_mask
from ..inference.denoiser import Denoiser
from ..inference.findings import Findings
from ..inference.screening import NotMriError, check_is_mri
from ..io.atomic import AnyPath
from ..models.description import ModelName, shipped, shipped_models
from ..simulation import choose_preset, ground_truth
from ..simulation.presets import Preset
from ..simulation.session import simulate_session
from ..volume import Volume
from .comparison import compare_all, distinct, sheet_of
from .protocol import simulation_protocol
from .scoring import Case, Measured, Progress, run_study
from .study import AVERAGE, INTERPOLATION, Score, Study


def evaluate(
    folder: AnyPath,
    *,
    out: AnyPath,
    models: Sequence[ModelName] | None = None,
    preset: str | Preset = "paper",
    planes: int = 1,
    seed: int = 0,
    device: str = "auto",
    overwrite: bool = False,
    progress: Progress | None = None,
) -> Study:
    """Writes scores.csv and report.html to `out`. A rerun scores only new or changed scans.

    With several `planes`, each model also fuses a session, during which the head moves.
    """
    chosen = choose_preset(preset)
    scans = without_outputs_of("simulate", list_scans(folder, exclude=[out]))
    loaded = [Denoiser(model, device) for model in models or map(shipped, shipped_models())]
    names = distinct([INTERPOLATION, *(each.model.name for each in loaded)])[1:]
    simulation = _Simulation(dict(zip(names, loaded, strict=True)), chosen, planes, seed)
    used = {name: denoiser.model for name, denoiser in simulation.denoisers.items()}
    return run_study(
        [Case(scan.name, [scan], partial(simulation.measure, scan)) for scan in scans],
        Path(out),
        simulation_protocol(used, chosen, planes=planes, seed=seed),
        settings={
            "models": [(name, model.sha256) for name, model in used.items()],
            "preset": asdict(chosen),
            "planes": planes,
            "seed": seed,
        },
        overwrite=overwrite,
        progress=progress,
    )


@dataclass(frozen=True)
class _Simulation:
    denoisers: Mapping[str, Denoiser]
    preset: Preset
    planes: int
    seed: int

    def measure(self, scan: Scan) -> Measured:
        volume = io.as_volume(scan.source)
        try:
            check_is_mri(volume)
        except NotMriError as error:
            raise Skipped(str(error)) from error
        high, seed = as_reference(volume), scan_seed(self.seed, scan.name)
        session = simulate_session(high, preset=self.preset, planes=self.planes, seed=seed)
        first, *others = session.scans
        images = {INTERPOLATION: first}
        given: dict[str, list[Volume]] = {"": []}
        if others:
            images[AVERAGE] = session.aligned_average(high.grid)
            given[f" ({self.planes} planes)"] = others
        findings = {}
        for suffix, further in given.items():
            for name, denoiser in self.denoisers.items():
                restoration = denoiser.restore(first, others=further, like=high)
                images[name + suffix] = restoration.result
                findings[name + suffix] = restoration.findings
        # The original's mask keeps the region, and the meaning of SNR, the same for every contrast.
        comparisons = compare_all(
            list(images.values()),
            ground_truth(high, preset=self.preset, seed=seed),
            mask=high.with_voxels(head_mask(high.voxels)),
        )
        named = dict(zip(images, comparisons, strict=True))
        scores = {
            method: Score(each.psnr, each.ssim, each.coverage, **_remarks(findings.get(method)))
            for method, each in named.items()
        }
        titled = {
            method + (", only interpolated" if scores[method].fallback else ""): each
            for method, each in named.items()
        }
        return scores, sheet_of(titled, acquired=first)


def _remarks(findings: Findings | None) -> dict[str, str]:
    if findings is None:
        return {}
    fallback = findings.fallback or ""
    others = [note for note in findings.notes if not (fallback and fallback in note)]
    return {"fallback": fallback, "warning": " ".join(others)}
