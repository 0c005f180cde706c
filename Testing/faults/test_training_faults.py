import shlex
import shutil
import signal

import pytest
from faults.harness import (
    file_size_limit,
    head,
    needs_posix,
    run,
    signal_before_publishing,
    watching_sockets,
)
from files.checks import contents, refusal
from files.makers import IDENTIFIERS, oblique, save_series

import LowFieldDenoiseLib as lfd

pytest.importorskip("monai")
pytestmark = needs_posix

CHECKPOINT = "checkpoint.safetensors"
CHECKPOINT_EVERY_STEP = """
from LowFieldDenoiseLib.training.run import trainer
trainer._CHECKPOINT_SECONDS = 0
"""
TINY = shlex.split(
    "--channels 8 --blocks 1 1 1 --patch-mm 16 --batch-size 2 --steps 27 --scanner paper "
    "--device cpu"
)


@pytest.fixture(scope="module")
def training(tmp_path_factory):
    """The command's arguments, up to its output folder. Names and file names identify patients."""
    folder = tmp_path_factory.mktemp("high-field")
    for seed in range(2):
        save_series(folder / f"Zdenka-{seed}", head((56,) * 3, seed, noise=5), oblique((1, 1, 1)))
    return ["train", "dae", "--high-field", str(folder), *TINY, "--out"]


@pytest.fixture(scope="module")
def killed(training, tmp_path_factory):
    folder = tmp_path_factory.mktemp("killed") / "model"
    kill = signal_before_publishing("SIGKILL", CHECKPOINT, 2)
    result = run(*training, folder, before=CHECKPOINT_EVERY_STEP + kill)
    assert result.returncode == -signal.SIGKILL, result.stderr
    return folder


@pytest.fixture
def model(killed, tmp_path):
    return shutil.copytree(killed, tmp_path / "model")


def test_a_killed_run_is_no_model_yet_and_resumes_offline_to_an_anonymous_one(training, model):
    assert "model" in refusal(lfd.Denoiser, model)
    unfinished = contents(model)
    trace = model.with_name("trace")
    result = run(*training, model, under=watching_sockets(trace))
    assert not trace.exists() or "AF_INET" not in trace.read_text()
    log = result.stdout + result.stderr
    assert result.returncode == 0, log
    assert "Resuming from step" in log
    assert lfd.Denoiser(model).model.kind == "dae"
    files = contents(model)
    everything = b"".join([repr([*files, log]).encode(), *files.values(), *unfinished.values()])
    assert [word for word in IDENTIFIERS if word.encode() in everything] == []


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        (signal_before_publishing("SIGINT", CHECKPOINT), "Interrupted"),
        (file_size_limit(4000), "file size limit"),
    ],
    ids=["Ctrl-C", "no room"],
)
def test_a_run_that_is_stopped_says_why_and_keeps_its_checkpoint(training, model, fault, cause):
    before = contents(model)
    result = run(*training, model, before=CHECKPOINT_EVERY_STEP + fault)
    assert result.returncode > 0
    assert cause in result.stderr.splitlines()[-1]
    assert "Traceback" not in result.stderr
    after = contents(model)
    assert after[CHECKPOINT] == before[CHECKPOINT]
    assert after.keys() <= before.keys()
