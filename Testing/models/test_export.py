import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
from torch import nn
from torch.nn import functional

import LowFieldDenoiseLib as lfd
from LowFieldDenoiseLib.cli import main
from LowFieldDenoiseLib.models.backends.protocol import no_progress
from LowFieldDenoiseLib.models.backends.runner import Runner
from LowFieldDenoiseLib.models.backends.torch_backend import TorchBackend
from LowFieldDenoiseLib.models.card import Architecture
from LowFieldDenoiseLib.models.description import load_model
from LowFieldDenoiseLib.models.example import Example, random_input, relative_error
from LowFieldDenoiseLib.models.export import staging
from LowFieldDenoiseLib.models.export.folder import export_model, export_network
from LowFieldDenoiseLib.models.networks import build_restorer
from LowFieldDenoiseLib.models.weights import load_companions

OLD = Path(__file__).parents[1] / "stored" / "model-with-stages"
UNET = Architecture("unet", 8, (1, 1, 1))


def card(architecture=UNET):
    return replace(load_model(OLD).description, architecture=architecture)


def shaken(network):
    """Layers that start at zero would hide whatever comes before them."""
    for parameter in network.parameters():
        parameter.data += 0.05 * torch.randn_like(parameter)
    return network.eval()


class Layer(nn.Module):
    """`function` is given the features and then the `parts`."""

    def __init__(self, function, *parts):
        super().__init__()
        self.function, self.parts = function, nn.ModuleList(parts)

    def forward(self, features):
        return self.function(features, *self.parts)


def with_layer(make):
    """The U-Net, with one more layer before its last."""
    torch.manual_seed(0)
    network = build_restorer(UNET)
    network.correction = nn.Sequential(make(), network.correction)
    return shaken(network)


def conv(kernel=3, inputs=8, outputs=8, **options):
    return nn.Conv3d(inputs, outputs, kernel, **{"padding": "same"} | options)


def up(kernel=2, **options):
    return nn.ConvTranspose3d(8, 8, kernel, stride=2, **options)


def ramp(features):
    return features * torch.ones_like(features).cumsum(2) / 50


STAGED = {
    "dilation": lambda: conv(dilation=(2, 3, 2), padding=(2, 3, 2)),
    "no bias": lambda: conv(bias=False, padding=1),
    "depthwise": lambda: conv(groups=8, padding=1),
    "groups": lambda: conv(groups=2, padding=1),
    "wide kernel": lambda: conv(5, padding=2),
    "few filters": lambda: nn.Sequential(
        conv(outputs=2, dilation=2, padding=2, bias=False), conv(1, inputs=2, padding=0)
    ),
    "activations": lambda: nn.Sequential(nn.PReLU(8), nn.SiLU(), nn.GELU(), nn.ReLU(), nn.Tanh()),
    "concatenation": lambda: Layer(
        lambda x, inner, outer: outer(torch.cat([x, inner(x)], 1)),
        conv(padding=1),
        conv(inputs=16, padding=1),
    ),
    "shared weights": lambda: Layer(lambda x, layer: layer(layer(x)), conv(padding=1)),
    "pointwise stride": lambda: nn.Sequential(conv(1, stride=2, padding=0), up(bias=False)),
    "a deeper level": lambda: nn.Sequential(
        conv(stride=2, padding=1), conv(stride=2, padding=1), up(), up()
    ),
}
LOCAL = {
    "max pooling": lambda: nn.Sequential(nn.MaxPool3d(2), nn.Upsample(scale_factor=2)),
    "mean pooling": lambda: nn.AvgPool3d(3, stride=1, padding=1),
    "deep pooling": lambda: nn.Sequential(nn.AvgPool3d(4), nn.Upsample(scale_factor=4)),
    "batch norm": lambda: nn.BatchNorm3d(8),
    "replicated edges": lambda: conv(padding=1, padding_mode="replicate"),
    "overlapping transposed": lambda: nn.Sequential(conv(2, stride=2, padding=0), up(4, padding=1)),
    "uneven stride": lambda: nn.Sequential(
        conv(stride=(1, 2, 2), padding=1), nn.ConvTranspose3d(8, 8, (1, 2, 2), stride=(1, 2, 2))
    ),
    "softmax": lambda: nn.Softmax(dim=1),
}
NOT_LOCAL = {
    "instance norm": lambda: nn.InstanceNorm3d(8, affine=True),
    "group norm": lambda: nn.GroupNorm(2, 8),
    "squeeze and excite": lambda: Layer(
        lambda x, gate: x * gate(functional.adaptive_avg_pool3d(x, 1)).sigmoid(), conv(1, padding=0)
    ),
    "mean of a plane": lambda: Layer(lambda x: x - x.mean(dim=(3, 4), keepdim=True)),
    "position": lambda: Layer(ramp),
}


def check_agrees_with_pytorch(folder, network):
    """Whole, and with so little memory that it runs in tiles wherever those are allowed."""
    given = random_input((24, 112, 24))
    expected = TorchBackend(network, "cpu").run(given, no_progress)
    for memory_mb in (1000, 1.5):
        runner = Runner(load_model(folder), "cpu", memory_mb=memory_mb)
        assert relative_error(runner.run(given), expected) < 1e-5


@pytest.mark.parametrize("name", STAGED | LOCAL | NOT_LOCAL)
def test_any_layer_runs_as_in_pytorch_and_as_quickly_as_is_right(name, tmp_path, caplog):
    network = with_layer((STAGED | LOCAL | NOT_LOCAL)[name])
    export_network(network, {}, card(), tmp_path)
    model = load_model(tmp_path)
    assert model.has("stages.json") == (name in STAGED) == ("runs whole" not in caplog.text)
    assert "differ from PyTorch" not in caplog.text
    assert (model.description.reach_voxels is None) == (name in NOT_LOCAL)
    assert model.description.alignment_voxels == (8 if "deep" in name else 4)
    check_agrees_with_pytorch(tmp_path, network)


@pytest.mark.parametrize(
    "architecture",
    [UNET, *(Architecture("resnet", 24, (2,), bottleneck_mm=mm) for mm in (2, 4))],
    ids=str,
)
def test_an_objectives_weights_become_a_staged_model_that_holds_them_once(architecture, tmp_path):
    network, companion = shaken(build_restorer(architecture)), {"critic.weight": torch.ones(3)}
    export_model(network.state_dict(prefix="restorer.") | companion, card(architecture), tmp_path)
    model = load_model(tmp_path)
    assert model.has("stages.json")
    check_agrees_with_pytorch(tmp_path, network)
    torch.testing.assert_close(load_companions(model), companion)
    assert not onnx.load(tmp_path / "network.onnx").graph.initializer
    example = Example.from_bytes(model.content("example.safetensors"))
    assert example.error_of(Runner(model, "cpu").run(example.given)) < 1e-5
    assert Path(lfd.__file__).parent.as_posix().encode() not in model.content("network.onnx")


@pytest.mark.parametrize(
    "architecture",
    [
        Architecture("unet", 24, (1, 3, 1), True),
        *(Architecture("resnet", 24, (3,), True, mm) for mm in (2, 4)),
    ],
    ids=str,
)
def test_quantised_blocks_run_in_bytes_and_round_as_they_did_in_training(architecture, tmp_path):
    torch.manual_seed(0)
    network = shaken(build_restorer(architecture))
    export_network(network, {}, card(architecture), tmp_path)
    model, given = load_model(tmp_path), random_input((24, 112, 24))
    assert model.description.precision == "int8"
    whole, tiled = (Runner(model, "cpu", memory_mb=size).run(given)[0] for size in (1000, 1.5))
    exact, trained = (
        TorchBackend(network.train(is_training), "cpu").run(given, no_progress)[0]
        for is_training in (False, True)
    )
    assert (whole - exact).std() < 0.02 * exact.std()
    assert (whole - exact).std() == pytest.approx((trained - exact).std(), rel=0.1)
    np.testing.assert_allclose(tiled, whole, atol=1e-5)


def test_stages_that_come_out_wrong_are_not_kept(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(staging, "_POINTWISE", staging._POINTWISE | {"Softmax"})
    network = with_layer(lambda: nn.Softmax(dim=2))
    export_network(network, {}, card(), tmp_path)
    assert "its stages differ from PyTorch" in caplog.text
    check_agrees_with_pytorch(tmp_path, network)


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        # Tracing keeps the number that it saw.
        (lambda x: x * float(x.max()), "differs from PyTorch"),
        (lambda x: x * np.nan, "NaN"),
    ],
)
def test_a_network_that_cannot_be_exported_rightly_leaves_nothing(function, cause, tmp_path):
    with pytest.raises(lfd.LowFieldError, match=cause):
        export_network(with_layer(lambda: Layer(function)), {}, card(), tmp_path)
    assert not any(tmp_path.iterdir())


def test_export_suits_a_pytorch_with_one_exporter(tmp_path, monkeypatch):
    exporter = torch.onnx.utils.export

    def as_in_2_2(model, args, f, **options):
        assert "dynamo" not in options
        exporter(model, args, f, **options)

    monkeypatch.setattr(torch.onnx, "export", as_in_2_2)
    network = with_layer(nn.Identity)
    export_network(network, {}, card(), tmp_path)
    check_agrees_with_pytorch(tmp_path, network)


def test_the_command_rebuilds_lost_files_and_replaces_only_when_told(tmp_path, capsys):
    old, new = shutil.copytree(OLD, tmp_path / "old"), tmp_path / "new"
    (old / "network.onnx").unlink()
    assert main(["export", str(old), "--out", str(new)]) == 0
    first = {file.name: file.read_bytes() for file in new.iterdir()}
    assert main(["export", str(new), "--out", str(new)]) == 1
    assert "already exists" in capsys.readouterr().err
    (new / "stages.json").unlink()
    assert main(["export", str(new), "--out", str(new), "--overwrite"]) == 0
    assert {file.name: file.read_bytes() for file in new.iterdir()} == first
