import os
import subprocess
import sys
import zipfile

from LowFieldDenoiseSlicer import dependencies
from packaging import markers


def requirements(folder, text):
    file = folder / "requirements.txt"
    file.write_text(text)
    return file


def installed(folder, name, version):
    info = folder / f"{name}-{version}.dist-info"
    info.mkdir(parents=True)
    (info / "METADATA").write_text(f"Name: {name}\nVersion: {version}\n")


def offer(folder, name, version, *files):
    with zipfile.ZipFile(folder / f"{name}-{version}-py3-none-any.whl", "w") as wheel:
        info = f"{name}-{version}.dist-info"
        wheel.writestr(
            f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
        )
        wheel.writestr(
            f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
        )
        wheel.writestr(f"{info}/RECORD", "")
        for file in files:
            wheel.writestr(file, "")


def pip_install(wheels, *arguments):
    command = [sys.executable, "-m", "pip", "install", "--no-index", "--find-links", str(wheels)]
    return subprocess.run([*command, *arguments], capture_output=True, text=True)


def test_absent_and_outdated_packages_are_missing(tmp_path):
    file = requirements(tmp_path, "# comment\nnumpy>=1\nscipy>=999\nnot-installed\n")
    assert [each.name for each in dependencies.missing([file], tmp_path)] == [
        "scipy",
        "not-installed",
    ]


def test_a_bundled_package_is_not_missing(tmp_path, monkeypatch):
    installed(tmp_path, "carried", "2.0")
    monkeypatch.setattr(dependencies, "BUNDLED_PACKAGES", tmp_path)
    assert dependencies.missing([requirements(tmp_path, "Carried>=2")], tmp_path / "none") == []


def test_pip_may_replace_itself_but_no_package_that_slicer_runs_on(tmp_path):
    offer(tmp_path, "numpy", "999")
    offer(tmp_path, "pip", "1")
    before = os.environ.get("PIP_CONSTRAINT", "")
    with dependencies.installed_packages_pinned():
        numpy, pip = (pip_install(tmp_path, "--dry-run", each) for each in ("numpy>=999", "pip<2"))
    assert numpy.returncode != 0 and "(constraint) numpy==" in numpy.stdout
    assert "Would install pip-1" in pip.stdout
    assert os.environ["PIP_CONSTRAINT"] == before


def test_onnxruntime_goes_into_the_workers_folder_and_not_over_another_build(tmp_path, monkeypatch):
    monkeypatch.setattr(dependencies, "INFERENCE", requirements(tmp_path, "onnxruntime>=999"))
    offer(tmp_path, "onnxruntime", "999", "onnxruntime/__init__.py")
    private = tmp_path / "private"
    installation = dependencies.plan([dependencies.INFERENCE], private)
    assert installation.is_private
    assert pip_install(tmp_path, *installation.pip_arguments).returncode == 0
    assert (private / "onnxruntime" / "__init__.py").exists()
    assert dependencies.missing([dependencies.INFERENCE], private) == []


def test_pytorch_comes_from_its_extension_except_on_a_mac(tmp_path):
    files = [requirements(tmp_path, "torch>=999\nnumpy>=1\nmonai>=999\nnever; os_name == 'none'")]
    mac, windows = (dependencies.plan(files, tmp_path, each) for each in ("darwin", "win32"))
    assert (str(windows.pytorch), windows.pip_arguments) == ("torch>=999", ["monai>=999"])
    assert mac.is_private and not mac.pytorch and "--no-deps" not in mac.pip_arguments
    assert mac.pip_arguments[-3:] == ["torch>=999", "numpy>=1", "monai>=999"]


def test_an_intel_mac_gets_the_numpy_that_its_pytorch_needs(tmp_path, monkeypatch):
    installed(tmp_path, "numpy", "2.4.6")
    intel_mac = {
        **markers.default_environment(),
        "sys_platform": "darwin",
        "platform_machine": "x86_64",
    }
    monkeypatch.setattr(markers, "default_environment", lambda: dict(intel_mac))
    assert "numpy" in [each.name for each in dependencies.missing([dependencies.GPU], tmp_path)]
