"""Scoring models over a folder of high-field scans, by simulating low field from each."""

from __future__ import annotations

import hashlib
import json
import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from .. import __version__, io
from ..errors import NOT_ENOUGH_MEMORY, LowFieldError
from ..head import as_reference
from ..inference.denoiser import Denoiser
from ..inference.screening import NotMriError, check_is_mri
from ..io.atomic import AnyPath, atomic_file
from ..io.mirror import mirror
from ..models.description import ModelName, shipped_models
from ..simulation import choose_preset, simulate
from .comparison import compare
from .report import example_figures, report_page
from .study import INTERPOLATION, ScanScores, Study

SCORES_FILE = "scores.csv"
REPORT_FILE = "report.html"
_DONE_FOLDER = ".done"

logger = logging.getLogger(__name__)


def evaluate(
    folder: AnyPath,
    *,
    out: AnyPath,
    models: Sequence[ModelName] | None = None,
    preset: str = "paper",
    seed: int = 0,
    device: str = "auto",
    progress: Callable[[float, str], None] | None = None,
) -> Study:
    """Writes scores.csv and report.html to `out`. A rerun scores only new or changed scans."""
    protocol = f"Preset {preset} ({choose_preset(preset).description}), seed {seed}"
    root, out = Path(folder), Path(out)
    scans = mirror(root, io.find_scans(root, exclude=[out])) if root.is_dir() else []
    if not scans:
        raise LowFieldError(f"{root} is not a folder of scans. Check the path.")
    denoisers = _named_denoisers(models or shipped_models(), device)
    scorer = _Scorer(denoisers, preset, seed, out / _DONE_FOLDER)
    scorer.claim(out)
    scores: dict[str, ScanScores] = {}
    failures: dict[str, str] = {}
    example = ""
    for index, scan in enumerate(scans):
        if progress:
            progress(index / len(scans), f"{index} of {len(scans)}")
        try:
            scores[scan.name], pictures = scorer.score(scan.source.path, with_pictures=not example)
            example = example or pictures
        except NotMriError as error:
            logger.info("Left out %s: %s", scan.name, error)
        except (LowFieldError, MemoryError) as error:
            reason = str(error).replace(str(scan.source), scan.name) or NOT_ENOUGH_MEMORY
            failures[scan.name] = reason
            logger.error("%s: %s", scan.name, reason)
    if not scores:
        raise LowFieldError(f"No scan in {root} could be scored.")
    study = Study((INTERPOLATION, *denoisers), scores, failures)
    study.write_csv(out / SCORES_FILE)
    page = report_page(study, {name: d.model for name, d in denoisers.items()}, protocol, example)
    _write(out / REPORT_FILE, page)
    if progress:
        progress(1, f"{len(scans)} of {len(scans)}")
    return study


@dataclass(frozen=True)
class _Scorer:
    denoisers: Mapping[str, Denoiser]
    preset: str
    seed: int
    done: Path

    def claim(self, out: Path) -> None:
        """Only the same study may replace a folder's results."""
        marker = self.done / f"{self._key()}.study"
        if not marker.exists():
            for name in (SCORES_FILE, REPORT_FILE):
                if (out / name).exists():
                    raise LowFieldError(
                        f"{out} holds results for other models or settings. Choose another folder."
                    )
            _write(marker, "")

    def score(self, path: Path, *, with_pictures: bool) -> tuple[ScanScores, str]:
        status = path.stat()
        record = self.done / f"{self._key(path.resolve(), status.st_size, status.st_mtime_ns)}.json"
        if record.exists():
            scores, pictures = json.loads(record.read_bytes())
            if pictures or not with_pictures:
                return scores, pictures
        scan = io.read(path)
        check_is_mri(scan)
        high = as_reference(scan)
        low = simulate(high, preset=self.preset, seed=self.seed)
        results = {name: d.restore(low, like=high).result for name, d in self.denoisers.items()}
        scores = {}
        for name, image in {INTERPOLATION: low, **results}.items():
            comparison = compare(image, high)
            scores[name] = {"psnr": comparison.psnr, "ssim": comparison.ssim}
        pictures = example_figures(low, high, results) if with_pictures else ""
        _write(record, json.dumps([scores, pictures]))
        return scores, pictures

    def _key(self, *scan: object) -> str:
        models = [(name, d.model.sha256) for name, d in self.denoisers.items()]
        study = __version__, self.preset, self.seed, models
        return hashlib.sha256(ascii((study, scan)).encode()).hexdigest()[:24]


def _named_denoisers(models: Sequence[ModelName], device: str) -> dict[str, Denoiser]:
    denoisers: dict[str, Denoiser] = {}
    for model in models:
        denoiser = Denoiser(model, device)
        name = denoiser.model.name
        is_taken = name in (INTERPOLATION, *denoisers)
        denoisers[f"{name} ({len(denoisers) + 1})" if is_taken else name] = denoiser
    return denoisers


def _write(path: Path, text: str) -> None:
    with atomic_file(path, overwrite=True) as partial:
        partial.write_text(text, encoding="utf-8", errors="replace")
