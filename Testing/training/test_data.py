import numpy as np
import torch
from phantoms import write_cohort

import LowFieldDenoiseLib as lfd
from LowFieldDenoiseLib.training.data import gather
from LowFieldDenoiseLib.training.objectives.cycle import mirrored_and_shifted, unsteadiness
from LowFieldDenoiseLib.training.settings import choose_settings
from LowFieldDenoiseLib.training.sources import Sources, list_sources


def test_adapting_a_cycle_gan_practises_mostly_the_site_s_scanner_and_also_others(cohort, tmp_path):
    site = write_cohort(tmp_path / "site", 1, lfd.simulate, first_seed=10)
    sources = Sources(list_sources(cohort), list_sources(site), [])
    data = gather(choose_settings("cyclegan", None, {"patch_mm": 16}), sources, tmp_path / "cache")
    rng = np.random.default_rng(0)
    examples = [data.draw(rng) for _ in range(100)]
    assert len({each.low.conditions.tobytes() for each in examples}) == 1
    is_site = [
        np.isclose(each.scanner.blank.conditions[0], each.low.conditions[0], rtol=1e-3)
        for each in examples
    ]
    assert 0.6 < np.mean(is_site) < 0.9
    assert len({each.shift for each in examples}) == 16


def test_a_pattern_fixed_to_the_grid_is_unsteady_and_anatomy_is_not():
    scan, shift = torch.rand(1, 1, 16, 16, 8, generator=torch.manual_seed(0)), (1, 2)
    moved, conditions = mirrored_and_shifted(scan, shift), torch.tensor([[0.1, 0.1, 1, 1, 1]])
    stripes = 0.1 * (torch.arange(16) % 4 == 0)[:, None]
    assert unsteadiness(scan**2, moved**2, shift, conditions) == 0
    assert unsteadiness(scan + stripes, moved + stripes, shift, conditions) > 0.1
