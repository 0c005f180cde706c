"""Installs this clone into .venv, then runs the demo or the tests, on any system.

python run.py demo [options of `lowfield-denoise demo`]
python run.py test [options of pytest]
"""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PYTHON = ENVIRONMENT / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
OLDEST_PYTHON = (3, 11)


def run(*command: object) -> None:
    if status := subprocess.call([str(word) for word in command], cwd=ROOT):
        sys.exit(status)


def install(requirement: str) -> None:
    # Windows cannot replace the program that is running, as it is once .venv is activated.
    if Path(sys.prefix).resolve() != ENVIRONMENT.resolve():
        run(sys.executable, "-m", "venv", ENVIRONMENT)
    print(f"Installing into {ENVIRONMENT}, which takes minutes the first time.", flush=True)
    # Where a package's newest release has no wheel, as on Intel Macs, an older one does.
    run(PYTHON, "-m", "pip", "install", "--quiet", "--prefer-binary", "--editable", requirement)


if __name__ == "__main__":
    if sys.version_info < OLDEST_PYTHON:
        sys.exit(f"This needs Python 3.11 or newer, not {sys.version.split()[0]}.")
    task, *options = sys.argv[1:] or [""]
    if task == "demo":
        install(".")
        run(PYTHON, "-m", "LowFieldDenoiseLib", "demo", *options)
    elif task == "test":
        install(".[test]")
        run(PYTHON, "-m", "pytest", *options)
    else:
        sys.exit(__doc__)
