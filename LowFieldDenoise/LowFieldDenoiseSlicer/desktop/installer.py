"""Asks before installing anything, and installs it."""

from __future__ import annotations

import contextlib
import logging
import subprocess
from pathlib import Path

import slicer

from LowFieldDenoiseLib.errors import LowFieldError
from LowFieldDenoiseLib.models.backends.devices import offered_devices

from .. import dependencies
from ..translation import tr as _
from . import application

_complete: set[tuple[Path, ...]] = set()


def prepare(device: str = "cpu", *, training: bool = False) -> None:
    """PyTorch is needed only on a GPU that was asked for by name, and for training."""
    _ensure(dependencies.INFERENCE)
    if training:
        _ensure(dependencies.GPU, dependencies.TRAINING)
    elif device not in ("auto", "cpu") and device in offered_devices():
        _ensure(dependencies.GPU)


def is_complete(*requirements: Path) -> bool:
    if requirements in _complete or not dependencies.missing(requirements, application.packages()):
        _complete.add(requirements)
    return requirements in _complete


def _ensure(*requirements: Path) -> None:
    if is_complete(*requirements):
        return
    installation = dependencies.plan(list(requirements), application.packages())
    names = ", ".join(each.name for each in installation.missing)
    if installation.pytorch and not hasattr(slicer.modules, "pytorchutils"):
        raise LowFieldError(
            _(
                "A GPU and training need PyTorch. Install the PyTorch extension from the "
                "Extensions Manager and restart Slicer. Denoising on the CPU works without it."
            )
        )
    question = _(
        "LowFieldDenoise needs to download and install: {names}.\n\n"
        "The packages that Slicer runs on stay as they are, and no scan leaves this computer."
    )
    if any(each.name == "torch" for each in installation.missing):
        question += "\n\n" + _("PyTorch takes up to several gigabytes.")
    if slicer.app.testingEnabled() or not slicer.util.confirmOkCancelDisplay(
        question.format(names=names)
    ):
        raise LowFieldError(
            _("This needs {names}. Try again, and accept the installation.").format(names=names)
        )
    # A warm worker has decided that these packages do not exist, and on Windows locks the others.
    application.operations().runner.stop()
    try:
        _install(installation)
    # The PyTorch extension also imports what it installs, which on Windows may lack a DLL.
    except (subprocess.CalledProcessError, ImportError, OSError) as error:
        logging.exception("LowFieldDenoise could not install %s.", names)
        problem = _("{names} could not be installed. View > Error Log has the reason.")
        raise LowFieldError(problem.format(names=names)) from error


def _install(installation: dependencies.Installation) -> None:
    pinned = dependencies.installed_packages_pinned
    if installation.pytorch:
        from PyTorchUtils import PyTorchUtilsLogic

        with pinned():
            versions = str(installation.pytorch.specifier)
            PyTorchUtilsLogic().installTorch(torchVersionRequirement=versions)
    if installation.pip_arguments:
        # Pinned afresh, or MONAI could swap the build that suits the GPU for one that does not.
        with contextlib.nullcontext() if installation.is_private else pinned():
            slicer.util.pip_install(list(installation.pip_arguments))
