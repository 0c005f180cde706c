import pytest
import torch
from phantoms import phantom

from LowFieldDenoiseLib.training.examples.cohort import Subject
from LowFieldDenoiseLib.training.run.validation import Validator


class Filter(torch.nn.Module):
    def __init__(self, change):
        super().__init__()
        self.change = change
        self.unused = torch.nn.Parameter(torch.zeros(1))

    def forward(self, image, conditions, slice_phase):
        return self.change(image), image


def blurred(image):
    return torch.nn.functional.avg_pool3d(image, 5, stride=1, padding=2)


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        (lambda image: image, None),
        (lambda image: 2 - image, "its contrast is inverted"),
        (
            lambda image: image / 1000 + 1,
            "it has collapsed: its output is far worse than its input",
        ),
        (lambda image: (image + 2 * blurred(image)) / 3, "it fades lesions"),
    ],
)
def test_each_way_of_going_wrong_is_named(change, fault):
    validator = Validator([Subject.from_scan(phantom(0))], "noisy")
    assert validator.judge(Filter(change)).fault == fault
