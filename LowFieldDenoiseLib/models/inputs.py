"""What a network is given. Any slices stack along the last axis."""

from __future__ import annotations

from dataclasses import dataclass, fields, replace

import numpy as np

from ..volume import Array

TEXTURE_BANDS = 9
COVERAGE_CHANNELS = 4


@dataclass(frozen=True, eq=False, kw_only=True)
class NetworkInput:
    """Each field is one of the network's named inputs. Brightness is in units of the head's mean.

    image        (I, J, K)  The scan interpolated, or a session's least squares.
    slice_phase  (2, K)     Cosine and sine of each position between the first scan's slice
                            centres; zero if it has no slices, or their place is lost.
    coverage     (4, I/2, J/2, K/2)  What the session's other scans measured at each place: in all,
                            and of fine detail along each axis. Zero for one scan.
    voxel_size   (3,)       The first scan's voxel, by its header, in the image's voxels.
    other_scans  (4,)       The mean of `coverage` over the head.
    noise        (1,)       A hint: the fluctuation in the first scan's quietest tissue.
    texture      (9,)       A hint: the image's own, in three bands along each axis.
    """

    image: Array
    slice_phase: Array
    coverage: Array
    voxel_size: Array
    other_scans: Array
    noise: Array
    texture: Array

    @classmethod
    def of_clean(cls, image: Array) -> NetworkInput:
        """One scan that is at the image's own resolution, and has next to no noise."""
        return cls(
            image=image,
            slice_phase=np.zeros((2, image.shape[2]), np.float32),
            coverage=no_coverage(image.shape),
            voxel_size=np.ones(3, np.float32),
            other_scans=np.zeros(COVERAGE_CHANNELS, np.float32),
            noise=np.full(1, 0.01, np.float32),
            texture=np.full(TEXTURE_BANDS, 0.01, np.float32),
        )

    def arrays(self) -> dict[str, Array]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def cropped(self, box: tuple[slice, ...]) -> NetworkInput:
        """The box must start on even voxels, as the cells of `coverage` do."""
        bounds = [part.indices(size)[:2] for part, size in zip(box, self.image.shape, strict=True)]
        cells = (slice(start // 2, -(-stop // 2)) for start, stop in bounds)
        return replace(
            self,
            image=self.image[box],
            slice_phase=self.slice_phase[:, box[2]],
            coverage=self.coverage[:, *cells],
        )

    def padded_to(self, shape: tuple[int, ...]) -> NetworkInput:
        """Mirrored outwards at the far end of each axis."""
        if shape == self.image.shape:
            return self
        widths = [(0, new - old) for new, old in zip(shape, self.image.shape, strict=True)]
        cells = zip(coverage_shape(shape), self.coverage.shape, strict=True)
        phase = np.pad(self.slice_phase, [(0, 0), widths[2]], mode="symmetric")
        # Mirroring the slices reverses the direction in which their phase runs.
        phase[1, self.image.shape[2] :] *= -1
        return replace(
            self,
            image=np.pad(self.image, widths, mode="symmetric"),
            slice_phase=phase,
            coverage=np.pad(self.coverage, [(0, new - old) for new, old in cells], mode="edge"),
        )


def coverage_shape(image_shape: tuple[int, ...]) -> tuple[int, ...]:
    return COVERAGE_CHANNELS, *(-(-size // 2) for size in image_shape)


def no_coverage(image_shape: tuple[int, ...]) -> Array:
    return np.broadcast_to(np.float32(0), coverage_shape(image_shape))
