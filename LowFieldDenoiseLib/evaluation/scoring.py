"""Running a study: each scan's scores through the one loop, then the table and the report."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from ..batch.loop import Summary, Task, run_tasks
from ..batch.page import Html
from ..batch.records import Records, digest, write_text
from ..batch.sessions import Scan
from ..errors import LowFieldError
from .figures import Sheet
from .protocol import Protocol
from .report import example_pictures, examples, report_page
from .study import Score, Study

SCORES_FILE = "scores.csv"
REPORT_FILE = "report.html"
# Which scans to picture is known only at the end. A larger study scores those two again, rather
# than fill the memory, or a folder that will be shared, with everybody's slices.
_REMEMBERED_SHEETS = 32

Measured = tuple[Mapping[str, Score], Sheet]
Progress = Callable[[float, str], None]


@dataclass(frozen=True, eq=False)
class Case:
    """`scans` are all that decide the case's scores, and the first says whose it is."""

    name: str
    scans: Sequence[Scan]
    measure: Callable[[], Measured]

    @property
    def files(self) -> list[Path]:
        return [file for scan in self.scans for file in scan.files]


def run_study(
    cases: Sequence[Case],
    out: Path,
    protocol: Protocol,
    *,
    settings: Mapping[str, Any],
    overwrite: bool,
    progress: Progress | None,
) -> Study:
    named = {case.name: case for case in cases}

    @lru_cache(_REMEMBERED_SHEETS)
    def measure(name: str) -> Measured:
        try:
            return named[name].measure()
        except LowFieldError as error:
            # The report is made to be published, and a path can name its author or a patient.
            for scan in named[name].scans:
                error.args = (
                    str(error).replace(str(scan.source), f"{scan.root.name}/{scan.name}"),
                )
            raise

    def work(name: str, _outputs: object) -> object:
        return [(method, asdict(score)) for method, score in measure(name)[0].items()]

    def study_of(summary: Summary) -> Study:
        if not summary.results:
            first = (summary.failed or summary.outcomes)[0]
            raise LowFieldError(f"No scan could be scored. {first.name}: {first.reason}")
        return Study.of(summary)

    def report(summary: Summary) -> str:
        study = study_of(summary)
        shown = examples(study)
        key = digest([(title, name, summary.results[name]) for title, name in shown.items()])
        pictures = _kept(
            Records(out).place / "pictures",
            key,
            lambda: example_pictures({title: measure(name)[1] for title, name in shown.items()}),
        )
        people = len({named[name].scans[0].subject for name in study.rows})
        return report_page(study, protocol, people=people, pictures=Html(pictures))

    summary = run_tasks(
        [Task(case.name, case.files, partial(work, case.name)) for case in cases],
        out,
        settings=settings,
        reports={SCORES_FILE: lambda summary: study_of(summary).as_csv(), REPORT_FILE: report},
        overwrite=overwrite,
        progress=progress and (lambda done, total, _: progress(done / total, f"{done} of {total}")),
    )
    return study_of(summary)


def _kept(file: Path, key: str, make: Callable[[], str]) -> str:
    with suppress(OSError, ValueError, KeyError):
        return str(json.loads(file.read_bytes())[key])
    write_text(file, json.dumps({key: (text := make())}))
    return text
