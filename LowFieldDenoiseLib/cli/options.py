"""Options that several commands share."""

from __future__ import annotations

from argparse import ArgumentParser


def add_in_and_out(command: ArgumentParser) -> None:
    add = command.add_argument
    add("input", metavar="IN", help="an image, a DICOM series, or a folder of either")
    add("output", metavar="OUT", help="an image file, or a folder")
    add("--series", metavar="NUMBER", help="which DICOM series, if the folder holds several")
    add("--volume", type=int, metavar="N", help="which volume of a 4D image, from 0")
    add_overwrite(command)


def add_preset(command: ArgumentParser) -> None:
    command.add_argument(
        "--preset",
        default="paper",
        metavar="NAME",
        help="paper (the default), noisy, thick, thick-coronal, thick-sagittal, "
        "swoop-t1, swoop-t2, swoop-flair, swoop-t1-isotropic, swoop-t2-isotropic, "
        "55mt-t1, 55mt-t2, 55mt-flair",
    )
    command.add_argument("--seed", type=int, default=0, metavar="N", help="of the noise")
    command.add_argument(
        "--planes",
        type=int,
        choices=(1, 2, 3),
        default=1,
        help="make a session: scans in this many planes, with movement between them",
    )


def add_device(command: ArgumentParser) -> None:
    command.add_argument("--device", choices=("auto", "cpu", "cuda", "mps"), default="auto")


def add_overwrite(command: ArgumentParser) -> None:
    command.add_argument("--overwrite", action="store_true", help="replace existing outputs")


def add_sizes(command: ArgumentParser, option: str, meaning: str) -> None:
    command.add_argument(
        option,
        type=float,
        nargs=3,
        metavar=("X", "Y", "Z"),
        help=f"{meaning}, in mm: left-right, back-front, foot-head",
    )
