"""How a session is merged with ANTs: rigid registration, then `build_template` at 1.5 mm.

python benchmarks/ants_template.py OUT FIRST OTHER...
"""

from __future__ import annotations

import sys

import ants


def main() -> None:
    out, *paths = sys.argv[1:]
    first, *others = (ants.image_read(path) for path in paths)
    first = ants.resample_image(first, (1.5, 1.5, 1.5), interp_type=4)
    moved = [ants.registration(first, scan, "Rigid")["warpedmovout"] for scan in others]
    ants.image_write(ants.build_template(first, [first, *moved]), out)


if __name__ == "__main__":
    main()
