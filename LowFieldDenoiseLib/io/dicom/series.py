"""Which DICOM files belong together, and which series the user means."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from ..dicom_signature import may_be_dicom
from ..loading import listed
from ..protocol import DAMAGED, ChoiceError, ImageError, SeriesInfo
from ..walking import visible_entries, walk
from .instance import Instance, read_instance

Series = Sequence[Instance]
Files = tuple[Path, ...]


def files(path: Path) -> Files:
    """Of a folder, those of all its series."""
    if path.is_dir():
        return tuple(instance.file for instance in _instances_around(path))
    return series_at(path, None)[0]


def series_at(path: Path, wanted: str | int | None) -> tuple[Files, SeriesInfo]:
    """The series that a file belongs to, or the `wanted` one of those around `path`."""
    instances = _instances_around(path)
    if not instances:
        raise ImageError("holds no DICOM images. Name an image file or a DICOM series.")
    labelled = _labelled(instances, _series_of)
    if not labelled:
        return tuple(instance.file for instance in instances), SeriesInfo()
    if path.is_dir() or wanted is not None:
        label = _choose(labelled, wanted)
    else:
        label = next(name for name, each in labelled.items() if path in (i.file for i in each))
    return _described(label, labelled[label], instances)


def series_among(files: Sequence[Path]) -> Iterator[tuple[Files, SeriesInfo, bool]]:
    """Each series among the files of one folder, and whether it is an MR scan of anatomy."""
    instances = _instances(files)
    labelled = _labelled(instances, lambda i: i.file if i.series.is_multiframe else _series_of(i))
    reported: set[Path] = set()
    for label, series in labelled.items():
        members, info = _described(
            label, series, [] if series[0].series.is_multiframe else instances
        )
        is_scan = any(instance.is_scan for instance in series)
        reported.update(members if is_scan else ())
        yield members, info, is_scan
    if broken := tuple(i.file for i in instances if not i.frames and i.file not in reported):
        yield broken, SeriesInfo(), True


def _series_of(instance: Instance) -> tuple[str, str]:
    """Some anonymisers blank the UID or give every patient the same."""
    return instance.series_uid, instance.series.patient


def _described(label: str, series: Series, around: Sequence[Instance]) -> tuple[Files, SeriesInfo]:
    # A damaged file could be the first or last slice, which would leave no gap to notice.
    broken = [i for i in around if not i.frames and series[0].series_uid.startswith(i.series_uid)]
    return tuple(i.file for i in (*series, *broken)), replace(series[0].series, label=label)


def _instances(files: Iterable[Path]) -> list[Instance]:
    return list(filter(None, map(read_instance, filter(may_be_dicom, files))))


def _instances_around(path: Path) -> list[Instance]:
    if path.is_dir():
        # Raises if the folder is closed to us, which the walk would pass over.
        visible_entries(path)
        return _instances(file for _, files in walk(path) for file in files or ())
    if path.name.upper() == "DICOMDIR":
        raise ImageError("is only an index. Name the folder that holds it.")
    named = _instances([path])
    if not named:
        raise ImageError(
            "is not an image that can be read. "
            "Give NIfTI, NRRD, DICOM, MetaImage, MGZ, MINC or Analyze."
        )
    if not named[0].frames:
        raise PermissionError if named[0].is_forbidden else ImageError(DAMAGED)
    if named[0].series.is_multiframe:
        return named
    return _instances(sorted({path, *filter(Path.is_file, visible_entries(path.parent))}))


def _labelled(instances: Series, key: Callable[[Instance], object]) -> dict[str, Series]:
    """Series by their number, with a count added where two share a number."""
    groups = defaultdict(list)
    for instance in instances:
        if instance.frames:
            groups[key(instance)].append(instance)
    totals = Counter(series[0].series.label for series in groups.values())
    seen: Counter[str] = Counter()
    labelled: dict[str, Series] = {}
    for series in sorted(groups.values(), key=lambda each: int(each[0].series.label)):
        number = series[0].series.label
        seen[number] += 1
        labelled[number if totals[number] == 1 else f"{number}-{seen[number]}"] = series
    return labelled


def _choose(labelled: dict[str, Series], wanted: str | int | None) -> str:
    if wanted is None:
        scans = {label: each for label, each in labelled.items() if any(i.is_scan for i in each)}
        labelled = scans or labelled
    matches = [
        label
        for label, (first, *_) in labelled.items()
        if wanted is None
        or str(wanted).casefold() in (label, first.series_uid, first.series.description.casefold())
    ]
    if len(matches) == 1:
        return matches[0]
    patients = list(dict.fromkeys(series[0].series.patient for series in labelled.values()))
    choices = listed(_summary(label, series, patients) for label, series in labelled.items())
    raise ChoiceError(
        f"holds {len(matches)} DICOM series." if matches else "has no such DICOM series.",
        f"Choose with --series: {choices}.",
        f"Name one file of the series that you mean: {choices}.",
    )


def _summary(label: str, series: Series, patients: list[str]) -> str:
    frames = [frame for instance in series for frame in instance.frames]
    components = sorted({frame.component for frame in frames})
    unusual = [] if components == ["magnitude"] else components
    whose = f"patient {patients.index(series[0].series.patient) + 1}" if patients[1:] else ""
    details = whose, series[0].series.description, *unusual, f"{len(frames)} slices"
    return f"{label} ({', '.join(filter(None, details))})"
