"""Turns noisy, coarse low-field brain MRI into clean 1 mm volumes.

Names load on first use, so importing the package costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.3.0"

_MODULE_OF = {
    "Comparison": "evaluation.comparison",
    "Denoiser": "inference.denoiser",
    "Grid": "volume",
    "LowFieldError": "errors",
    "Restoration": "inference.restoration",
    "Volume": "volume",
    "compare": "evaluation.comparison",
    "compare_all": "evaluation.comparison",
    "compare_folders": "evaluation.folders",
    "denoise": "inference.denoiser",
    "evaluate": "evaluation.cohort",
    "read": "io",
    "read_grid": "io",
    "restore": "inference.denoiser",
    "sample": "demo",
    "simulate": "simulation",
    "train": "training",
    "write": "io",
}
__all__ = sorted(_MODULE_OF)

if TYPE_CHECKING:
    from .demo import sample as sample
    from .errors import LowFieldError as LowFieldError
    from .evaluation.cohort import evaluate as evaluate
    from .evaluation.comparison import Comparison as Comparison
    from .evaluation.comparison import compare as compare
    from .evaluation.comparison import compare_all as compare_all
    from .evaluation.folders import compare_folders as compare_folders
    from .inference.denoiser import Denoiser as Denoiser
    from .inference.denoiser import denoise as denoise
    from .inference.denoiser import restore as restore
    from .inference.restoration import Restoration as Restoration
    from .io import read as read
    from .io import read_grid as read_grid
    from .io import write as write
    from .simulation import simulate as simulate
    from .training import train as train
    from .volume import Grid as Grid
    from .volume import Volume as Volume


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_MODULE_OF[name]}", __name__), name)


def __dir__() -> list[str]:
    return [*globals(), *__all__]
