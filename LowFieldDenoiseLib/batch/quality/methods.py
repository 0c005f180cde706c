"""A paragraph for a paper's methods, which says only what was done to this study."""

from __future__ import annotations

from collections.abc import Sequence

from .review import Review

_NETWORKS = {
    "paired": "a 3D denoising autoencoder",
    "cycle": "the generator of a 3D cycle-consistent adversarial network",
}


def methods_paragraph(reviews: Sequence[Review]) -> str:
    results = [review.result for review in reviews if review.result]
    if not results:
        return "No scan has been processed."
    first, scans = results[0].findings, [each for r in results for each in r.findings.scans]
    sizes = [size for result in results for size in result.spacing_mm]
    voxel = " to ".join(dict.fromkeys(f"{size:.1f}" for size in (min(sizes), max(sizes))))
    sentences = [
        f"{_count(len(scans), 'scan was', 'scans were')} processed with LowFieldDenoise "
        f"{first.version} into {_count(len(results), 'volume', 'volumes')} with {voxel} mm voxels, "
        f"using the model {first.model} (SHA-256 {first.model_sha256[:12]}), "
        f"{_NETWORKS[results[0].objective]} after Vega, Addeh and MacDonald (arXiv:2307.06338)."
    ]
    if fused := sum(len(result.used) > 1 for result in results):
        sentences.append(
            f"For {_count(fused, 'volume', 'volumes')}, a session's scans of one contrast were "
            "first registered rigidly, matched in gain and shading, and combined by weighted least "
            "squares."
        )
    if left_out := sum(scan.is_left_out for scan in scans):
        sentences.append(
            f"{_count(left_out, 'scan was', 'scans were')} left out for not fitting the others."
        )
    if aligned := sum(bool(result.alignment) for result in results):
        sentences.append(
            f"{_count(aligned, 'volume was', 'volumes were')} registered rigidly onto the grid of "
            "another contrast of the same session."
        )
    check = "Each result was sampled back as the scanner would have, and compared with its scans"
    if fallbacks := sum(bool(result.findings.fallback) for result in results):
        sentences.append(
            f"{check}; {_count(fallbacks, 'result', 'results')} failed this check, and "
            f"{'was' if fallbacks == 1 else 'were'} replaced by interpolation without denoising."
        )
    else:
        sentences.append(f"{check}; all passed this check.")
    if missing := len(reviews) - len(results):
        sentences.append(
            f"{_count(missing, 'further volume was', 'further volumes were')} not made."
        )
    return " ".join(sentences)


def _count(number: int, one: str, several: str) -> str:
    return f"{number} {one if number == 1 else several}"
