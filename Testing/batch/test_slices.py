import io

import numpy as np
import pytest
from PIL import Image

import LowFieldDenoiseLib as lfd
from LowFieldDenoiseLib.batch.slices import TILE_PIXELS, faceless_slices, three_planes
from LowFieldDenoiseLib.volume import AxisOrder

X, Y, Z = np.meshgrid(*(np.arange(-130, 130, 2.0),) * 3, indexing="ij", sparse=True)
NOSE = (abs(X) < 16) & (Y > 60) & (Y < 120) & (Z > -75) & (Z < -25)
EYES = (abs(X) - 32) ** 2 + (Y - 72) ** 2 + (Z + 22) ** 2 < 13**2
CRANIUM = (X / 76) ** 2 + (Y / 96) ** 2 + (Z / 85) ** 2 < 1
NECK = (X**2 + (Y + 10) ** 2 < 55**2) & (Z < 0)


@pytest.mark.parametrize("voxel_mm", [1.3, 2])
@pytest.mark.parametrize(
    "slices", [slice(None), slice(35, 70), slice(None, None, -1)], ids=["whole", "slab", "flipped"]
)
def test_the_eyes_and_nose_are_blanked_and_most_of_the_head_is_not(voxel_mm, slices):
    face, head = (mask[..., slices] for mask in (NOSE | EYES, NOSE | EYES | CRANIUM | NECK))
    indices, blanked = faceless_slices(lfd.Volume(head, np.diag([voxel_mm] * 3 + [1])))
    assert blanked[face].all()
    for axis, index in enumerate(indices):
        assert (head & ~blanked).take(index, axis).sum() > 0.5 * head.take(index, axis).sum() > 0


def test_a_thin_slab_hides_its_eyes_and_keeps_most_of_its_front():
    eyes, head = (mask[..., 50:58] for mask in (EYES, NOSE | EYES | CRANIUM))
    _, blanked = faceless_slices(lfd.Volume(head, np.diag([2, 2, 2, 1])))
    assert blanked[eyes].mean() > 0.9
    assert blanked[head].mean() < 0.2


def test_the_patient_s_right_is_on_the_left_whatever_the_axis_order():
    upright = lfd.Volume(CRANIUM * (1.0 + (X > 0)), np.diag([2, 2, 2, 1]))
    stored = AxisOrder((2, 0, 1), (False, True, True)).of_volume(upright)
    picture = np.asarray(Image.open(io.BytesIO(three_planes(stored, upright))))
    for tile in np.split(picture, 6, axis=1)[:4]:
        left, right = np.split(tile[TILE_PIXELS // 2, 4:-4], 2)
        assert left.mean() == pytest.approx(2 * right.mean(), rel=0.1)
