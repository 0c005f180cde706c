"""Low-field scans or sessions from one high-field scan, or from a tree of them."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from functools import partial
from pathlib import PurePath

from .. import io
from ..io import bids
from ..io.atomic import AnyPath
from ..simulation.presets import Preset
from ..simulation.session import planes_of, simulate_session
from .loop import Progress, Summary
from .outputs import Made, Plan, Writer, marked
from .sessions import Scan, scan_seed, scans_of, split_extension, without_outputs_of
from .tree import Tree

_COMMAND = "simulate"
_KIND = "simulated"


@dataclass(frozen=True)
class Simulating:
    preset: Preset
    seed: int = 0
    planes: int = 1
    volume_index: int | None = None
    overwrite: bool = False

    def scan(self, source: io.Source, output: str) -> None:
        plan = self._plan(output, scans_of([source])[0], output, self.seed)
        self._writer([plan]).run(plan, overwrite=self.overwrite)

    def tree(self, source: AnyPath, folder: AnyPath, progress: Progress | None = None) -> Summary:
        tree = Tree(source, {_KIND: folder})
        plans = [
            self._plan(
                tree.name(_KIND, scan.name),
                scan,
                tree.target(_KIND, scan.name),
                scan_seed(self.seed, scan.name),
            )
            for scan in without_outputs_of(_COMMAND, tree.scans)
        ]
        return tree.run(plans, self._writer(plans), overwrite=self.overwrite, progress=progress)

    def _writer(self, plans: list[Plan]) -> Writer:
        settings = {
            "preset": asdict(self.preset),
            "seed": self.seed,
            "planes": self.planes,
            "volume": self.volume_index,
        }
        return Writer(plans, _COMMAND, settings)

    def _plan(self, name: str, scan: Scan, output: str, seed: int) -> Plan:
        planes = planes_of(self.preset, self.planes)
        outputs = {plane: _in_plane(output, plane) if planes[1:] else output for plane in planes}
        return Plan(name, [scan], outputs, partial(self._make, scan, seed))

    def _make(self, scan: Scan, seed: int) -> Made:
        volume = scan.source.read(self.volume_index)
        session = simulate_session(volume, preset=self.preset, planes=self.planes, seed=seed)
        return Made(dict(zip(session.planes, session.scans, strict=True)), {"scan_seed": seed})


def _in_plane(path: str, plane: str) -> str:
    """Named so that `--sessions` finds the scans of one session again."""
    stem, extension = split_extension(path)
    name = PurePath(stem).name
    if not (entities := bids.entities_of(name)):
        return marked(path, f"_{plane}")
    before = {key: entities[key] for key in ("sub", "ses", "task") if key in entities}
    acquisition = {"acq": entities.get("acq", "") + plane}
    renamed = bids.name_of(before | acquisition | entities | acquisition, bids.suffix_of(name))
    return stem.removesuffix(name) + renamed + extension
