import numpy as np
import pytest

import LowFieldDenoiseLib as lfd
from LowFieldDenoiseLib.simulation.session import simulate_session

pytest_plugins = ["sessions"]


def test_a_session_turns_one_protocol_through_the_planes(brain):
    session = simulate_session(brain, preset="thick-coronal", planes=4, seed=3)
    assert session.planes == ("coronal", "sagittal", "axial", "coronal")
    assert [np.argmax(scan.spacing_mm) for scan in session.scans] == [1, 0, 2, 1]
    alone = lfd.simulate(brain, preset="thick-coronal", seed=3)
    assert np.array_equal(session.scans[0].voxels, alone.voxels)


def test_no_header_tells_the_movement(session, upper_head):
    for scan, movement in zip(session.scans[1:], session.movements[1:], strict=True):
        assert scan.grid.matches(upper_head.grid.resized(scan.voxels.shape))
        assert not np.allclose(movement, np.eye(4), atol=0.1)


def test_the_aligned_average_undoes_movements_and_gains(brain):
    session = simulate_session(brain, spacing_mm=1.5, snr=10)
    average = session.aligned_average(brain.grid)
    assert lfd.compare(average, brain).psnr > lfd.compare(session.scans[0], brain).psnr + 2


def test_a_session_needs_a_scan(brain):
    with pytest.raises(lfd.LowFieldError, match="one scan or more"):
        simulate_session(brain, planes=0)
