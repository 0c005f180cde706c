"""Which Python packages the worker lacks, and how to add them without touching Slicer's own."""

from __future__ import annotations

import os
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from .locations import BUNDLED_PACKAGES, RESOURCES

INFERENCE = RESOURCES / "requirements.txt"
GPU = RESOURCES / "requirements-gpu.txt"
TRAINING = RESOURCES / "requirements-training.txt"

# PyTorch's installer needs an older pip than Slicer 5.12 has, and PyTorch may limit setuptools.
_BUILD_TOOLS = ("pip", "setuptools", "wheel")


@dataclass(frozen=True)
class Installation:
    """`pytorch` is for the PyTorch extension, which finds the build that suits the GPU."""

    missing: Sequence[Requirement]
    pip_arguments: Sequence[str]
    pytorch: Requirement | None = None

    @property
    def is_private(self) -> bool:
        return "--target" in self.pip_arguments


def plan(requirements: Sequence[Path], private: Path, platform: str = sys.platform) -> Installation:
    """`private` is a folder that only the worker sees, ahead of Slicer's packages."""
    lacking = missing(requirements, private)
    into_private = ["--upgrade", "--only-binary", ":all:", "--target", str(private)]
    if requirements == [INFERENCE]:
        # Among Slicer's packages, onnxruntime would overwrite the files of onnxruntime-gpu.
        return Installation(lacking, [*into_private, "--no-deps", *map(str, lacking)])
    if platform == "darwin":
        # There is one build of PyTorch, and on Intel it needs a NumPy older than Slicer's.
        return Installation(lacking, [*into_private, *map(str, _listed(requirements))])
    pytorch = next((each for each in lacking if each.name == "torch"), None)
    return Installation(lacking, [str(each) for each in lacking if each is not pytorch], pytorch)


def missing(requirements: Sequence[Path], private: Path) -> list[Requirement]:
    """Read from metadata, because importing PyTorch to find out would freeze Slicer."""
    versions = _versions([str(private), *sys.path, str(BUNDLED_PACKAGES)])

    def is_met(requirement: Requirement) -> bool:
        version = versions.get(canonicalize_name(requirement.name))
        return bool(version and requirement.specifier.contains(version, prereleases=True))

    return [each for each in _listed(requirements) if not is_met(each)]


@contextmanager
def installed_packages_pinned() -> Iterator[None]:
    """In the block, pip fails rather than upgrade or downgrade a package that Slicer runs on."""
    previous = os.environ.get("PIP_CONSTRAINT", "")
    versions = _versions(sys.path)
    with tempfile.TemporaryDirectory() as folder:
        pins = Path(folder) / "constraints.txt"
        pins.write_text(
            "".join(f"{n}=={v}\n" for n, v in versions.items() if n not in _BUILD_TOOLS)
        )
        # pip splits this variable at spaces, which a URL does not have.
        os.environ["PIP_CONSTRAINT"] = f"{previous} {pins.as_uri()}".strip()
        try:
            yield
        finally:
            os.environ["PIP_CONSTRAINT"] = previous


def _listed(files: Sequence[Path]) -> list[Requirement]:
    lines = [line.partition("#")[0].strip() for f in files for line in f.read_text().splitlines()]
    requirements = map(Requirement, filter(None, lines))
    return [each for each in requirements if not each.marker or each.marker.evaluate()]


def _versions(search_path: list[str]) -> dict[str, str]:
    versions: dict[str, str] = {}
    for distribution in metadata.distributions(path=search_path):
        if name := distribution.name:
            versions.setdefault(canonicalize_name(name), distribution.version)
    return versions
