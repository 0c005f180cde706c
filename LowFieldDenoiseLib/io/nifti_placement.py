"""Where a NIfTI image lies, given that its header can say so twice: in a qform and an sform.

Where the two disagree, Slicer and ITK often take the qform, while nibabel, FSL and SPM take the
sform. A volume lies where Slicer shows it. Its `nifti_forms` metadata holds each form's code and
the matrix from there to that form's space, so that an output lies on its input in all of them.
"""

from __future__ import annotations

import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import nibabel
import numpy as np

from ..volume import LPS_TO_RAS, Array
from . import itk_reader
from .shear import is_sheared

# "qform" or "sform" -> (code, matrix)
Forms = Mapping[str, tuple[int, Any]]

SCANNER, ALIGNED = 1, 2
_UNIT_MM = {1: 1000.0, 3: 0.001}
_SAME_FORM_MM = 1e-3


def to_millimetres(header: Any) -> Array:
    """From the unit of any of nibabel's headers, of which only NIfTI's can name one."""
    code = int(header["xyzt_units"]) & 7 if isinstance(header, nibabel.Nifti1Header) else 0
    return np.diag([_UNIT_MM.get(code, 1.0)] * 3 + [1.0])


def stated_forms(header: Any) -> Forms:
    """The usable forms of a NIfTI header, from voxel index to millimetres."""
    tidy = header.copy()
    tidy["pixdim"][:4] = [-1 if header["pixdim"][0] < 0 else 1, *abs(header["pixdim"][1:4])]
    forms = {}
    for name, get_form in (("qform", tidy.get_qform), ("sform", tidy.get_sform)):
        code = int(header[f"{name}_code"])
        # nibabel raises on an impossible quaternion, and the other form may still be good.
        with suppress(ValueError):
            if code > 0 and np.isfinite(form := get_form()).all() and np.linalg.det(form) != 0:
                forms[name] = (code, to_millimetres(header) @ form)
    return forms


def stated_spacing_mm(header: Any) -> Array:
    return np.asarray(to_millimetres(header)[:3, :3] @ np.abs(header["pixdim"][1:4]))


def unoriented_forms(spacing_mm: Array, nibabel_ijk_to_ras: Array) -> Forms:
    """Analyze, and NIfTI with neither form, have no orientation: each program assumes its own."""
    return {
        "qform": (SCANNER, LPS_TO_RAS @ np.diag([*spacing_mm, 1.0])),
        "sform": (ALIGNED, nibabel_ijk_to_ras),
    }


def slicer_placement(forms: Forms, spacing_mm: Array) -> Array:
    """ITK's rule, extended to the sheared sform with no qform that ITK refuses."""
    if "sform" not in forms:
        return np.asarray(forms["qform"][1])
    code, sform = forms["sform"]
    if "qform" in forms:
        qform = forms["qform"][1]
        if is_sheared(sform) or not (code == SCANNER or _itk_finds_alike(qform, sform)):
            return np.asarray(qform)
    stretch = spacing_mm / np.linalg.norm(sform[:3, :3], axis=0)
    if is_sheared(sform) or not (stretch > 0).all() or np.allclose(stretch, 1):
        return np.asarray(sform)
    return np.asarray(sform @ np.diag([*stretch, 1.0]))


def relative_forms(forms: Forms, ijk_to_ras: Array) -> Forms:
    """The `nifti_forms` metadata of a volume that lies at `ijk_to_ras`."""
    relative = {}
    for name, (code, form) in forms.items():
        same = np.allclose(form, ijk_to_ras, rtol=0, atol=_SAME_FORM_MM)
        relative[name] = (code, (np.eye(4) if same else form @ np.linalg.inv(ijk_to_ras)).tolist())
    return relative


def output_forms(relative: Forms, ijk_to_ras: Array) -> Forms:
    """The forms to write for a volume at `ijk_to_ras` whose source had the `relative` forms."""
    forms = {name: (code, matrix @ ijk_to_ras) for name, (code, matrix) in relative.items()}
    if is_sheared(ijk_to_ras):
        # No qform can hold a shear, and Slicer would believe an approximate one.
        return {"sform": (forms["sform"][0], ijk_to_ras)}
    plain = {"qform": (SCANNER, ijk_to_ras), "sform": (SCANNER, ijk_to_ras)}
    forms = plain | {"sform": forms.get("qform", plain["sform"])} | forms
    steered = {"qform": plain["qform"], "sform": (ALIGNED, forms["sform"][1])}
    spacing_mm = np.linalg.norm(ijk_to_ras[:3, :3], axis=0)
    for choice in (forms, steered):
        if np.allclose(
            slicer_placement(choice, spacing_mm), ijk_to_ras, rtol=0, atol=_SAME_FORM_MM
        ):
            return choice
    return plain


def _itk_finds_alike(qform: Array, sform: Array) -> bool:
    if np.allclose(qform, sform, rtol=0, atol=_SAME_FORM_MM / 10):
        return True
    outlines = [
        np.column_stack([form[:3, :3] @ form[:3, :3].T, form[:3, 3]]) for form in (qform, sform)
    ]
    if not np.allclose(outlines[0], outlines[1], rtol=0, atol=10 * _SAME_FORM_MM):
        return False
    # ITK compares singular vectors, and so may take a mirror image for the same form. Whether it
    # does hangs on signs inside its decomposition, which only ITK itself can tell.
    probe = nibabel.Nifti1Image(np.zeros((2, 2, 2), np.uint8), None)
    probe.set_sform(sform, ALIGNED)
    probe.set_qform(qform, SCANNER)
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "probe.nii")
        probe.to_filename(file)
        seen = itk_reader.read_header(file, "NiftiImageIO").grid.ijk_to_ras
    return bool(np.abs(seen - sform).max() < np.abs(seen - qform).max())
