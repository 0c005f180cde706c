"""The command line. Results go to standard output, and all else to standard error."""

from __future__ import annotations

import argparse
import atexit
import gc
import io
import logging
import os
import signal
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout, suppress
from importlib import import_module
from typing import NoReturn

from .. import __version__
from ..errors import NOT_ENOUGH_MEMORY, LowFieldError

_PROGRAM = "lowfield-denoise"
_INTERRUPTED = 130
_COMMANDS = {
    "demo": "simulate, denoise and score the embedded brain",
    "denoise": "turn a low-field scan into a clean 1 mm volume",
    "simulate": "make a low-field scan from a high-field one",
    "compare": "score an image against a reference with PSNR and SSIM",
    "train": "train a model, or resume an interrupted run",
    "evaluate": "score models over a folder of high-field scans",
    "export": "rebuild a model's derived files at today's format",
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}. See --help.\n")


def main(arguments: Sequence[str] | None = None) -> int:
    if arguments is None:
        arguments = sys.argv[1:]
        # The process is ours. Searching its modules for garbage as it ends takes 0.1 s.
        atexit.register(gc.freeze)
    messages = logging.StreamHandler()
    logger = logging.getLogger(__name__.partition(".")[0])
    logger.addHandler(messages)
    logger.setLevel(logging.INFO)
    # Cluster schedulers end a job with SIGTERM, which should tidy up as Ctrl-C does.
    on_termination = signal.signal(signal.SIGTERM, signal.default_int_handler)
    # OpenBLAS's idle threads would otherwise spin, on the cores that the network needs next.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")
    try:
        with _results_at_the_end():
            options = _parser(next(iter(arguments), None)).parse_args(arguments)
            return int(options.run(options) or 0)
    except LowFieldError as error:
        return _fail(str(error))
    except MemoryError:
        return _fail(NOT_ENOUGH_MEMORY)
    except KeyboardInterrupt:
        return _fail("Interrupted.", _INTERRUPTED)
    finally:
        logger.removeHandler(messages)
        signal.signal(signal.SIGTERM, on_termination)


@contextmanager
def _results_at_the_end() -> Iterator[None]:
    """One write for every command, so that one place explains a full or closed output."""
    results = io.StringIO()
    try:
        with redirect_stdout(results):
            yield
    finally:
        if text := results.getvalue():
            _print_results(text)


def _print_results(text: str) -> None:
    if sys.stdout is None:
        raise LowFieldError("Cannot print the result: standard output is closed.")
    encoding = sys.stdout.encoding or "utf-8"
    try:
        print(text.encode(encoding, "backslashreplace").decode(encoding), end="", flush=True)
    except OSError as error:
        # Python would otherwise try again as it exits, and print its own complaint.
        with suppress(OSError):
            sys.stdout.close()
        raise LowFieldError(f"Cannot write to standard output: {error.strerror}.") from error


def _fail(message: str, status: int = 1) -> int:
    print(f"{_PROGRAM}: {message}", file=sys.stderr)
    return status


def _parser(chosen: str | None) -> argparse.ArgumentParser:
    """Only the chosen command is imported, so that the list of commands appears at once."""
    parser = _Parser(
        prog=_PROGRAM,
        description="Turns noisy, coarse low-field brain MRI into clean 1 mm volumes.",
    )
    parser.add_argument("--version", action="version", version=f"%(prog)s {__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in _COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        if name == chosen:
            module = import_module(f".{name}", __name__)
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    return parser
