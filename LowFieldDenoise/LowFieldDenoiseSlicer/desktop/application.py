"""The one set of workers that the panel and the console share, driven by Qt's event loop."""

from __future__ import annotations

import shutil
import sys
import sysconfig
from functools import cache
from pathlib import Path

import qt
import slicer

from ..model_list import ModelList
from ..operations import Operations
from ..worker.runner import Host

_POLL_MS = 25


@cache
def operations() -> Operations:
    def poll() -> None:
        shared.poll()
        if not shared.busy:
            timer.stop()

    timer = qt.QTimer(slicer.app)
    timer.interval = _POLL_MS
    timer.connect("timeout()", poll)
    host = Host(
        python=shutil.which("PythonSlicer") or sys.executable,
        temporary_folder=Path(slicer.app.temporaryPath),
        packages=packages(),
        process_events=slicer.app.processEvents,
        job_started=timer.start,
        file_in_database=_file_in_database,
    )
    # Under --testing, Slicer swaps the user's settings for throwaway ones.
    settings = Path(slicer.app.slicerUserSettingsFilePath)
    models = ModelList(settings.with_name(f"{settings.stem}-LowFieldDenoise"))
    shared = Operations(slicer.mrmlScene, host, models)
    slicer.app.connect("aboutToQuit()", shared.stop)
    return shared


def packages() -> Path:
    """The worker's own, which suit one version of Python on one kind of processor."""
    settings = Path(slicer.app.slicerUserSettingsFilePath)
    build = f"{sys.implementation.cache_tag}-{sysconfig.get_platform()}"
    return settings.with_name("LowFieldDenoisePackages") / build


def _file_in_database(instance_uid: str) -> str:
    database = getattr(slicer, "dicomDatabase", None)
    return database.fileForInstance(instance_uid) if database and database.isOpen else ""
