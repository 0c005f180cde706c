import shutil
from contextvars import Context
from threading import Barrier

import pytest
from files.checks import refusal

from LowFieldDenoiseLib.batch.loop import Skipped, Task, run_tasks
from LowFieldDenoiseLib.batch.records import write_text


def shout(inputs, out, settings=None, during=lambda name: None, **options):
    """A run that copies each file of `inputs` in capitals, and lists the results in a report."""

    def task(file):
        def work(outputs):
            text = file.read_text("utf-8").upper()
            for output in outputs:
                write_text(output, text)
            during(file.name)
            return text

        return Task(file.name, [file], work, [out / file.name])

    reports = {"report": lambda summary: " ".join(o.result or o.status for o in summary.outcomes)}
    tasks = [task(file) for file in sorted(inputs.iterdir())]
    return run_tasks(tasks, out, settings=settings or {}, reports=reports, **options)


def statuses(summary):
    return [outcome.status for outcome in summary.outcomes]


@pytest.fixture
def folders(tmp_path):
    inputs = tmp_path / "study/in"
    inputs.mkdir(parents=True)
    for name in "abc":
        (inputs / name).write_text(name)
    return inputs, tmp_path / "study/out"


def test_a_rerun_redoes_only_changed_inputs_and_missing_outputs(folders):
    inputs, out = folders
    shout(inputs, out)
    (inputs / "a").write_text("x")
    (inputs / "b").write_text("b")
    (out / "c").unlink()
    assert statuses(shout(inputs, out)) == ["written", "kept", "written"]
    assert (out / "a").read_text() == "X"
    assert (out / "report").read_text() == "X B C"


def test_a_study_that_was_moved_whole_resumes(folders, tmp_path):
    shout(*folders)
    moved = (tmp_path / "study").rename(tmp_path / "moved")
    (moved / "in/a").write_text("x")
    assert statuses(shout(moved / "in", moved / "out")) == ["written", "kept", "kept"]


def test_other_settings_are_refused_until_overwriting_and_that_can_be_resumed(folders):
    def interrupt(name):
        if name == "b":
            raise KeyboardInterrupt

    shout(*folders, {"model": "one", "seed": 0})
    other = {"model": "two", "seed": 0}
    assert "other settings (model)" in refusal(shout, *folders, other)
    with pytest.raises(KeyboardInterrupt):
        shout(*folders, other, interrupt, overwrite=True)
    assert statuses(shout(*folders, other)) == ["kept", "written", "written"]


def test_a_folder_that_was_emptied_takes_other_settings(folders):
    shout(*folders, {"model": "one"})
    for file in folders[1].glob("[!.]*"):
        file.unlink()
    assert statuses(shout(*folders, {"model": "two"})) == ["written"] * 3


def test_foreign_and_edited_files_are_replaced_only_by_overwriting(folders):
    inputs, out = folders
    (inputs / "c").unlink()
    shout(inputs, out)
    for name in "abc":
        (out / name).write_text("mine")
    for name in "bc":
        (inputs / name).write_text("new")
    kept, edited, foreign = shout(inputs, out).outcomes
    assert kept.status == "kept"
    assert "edited" in edited.reason and "no record" in foreign.reason
    assert {(out / name).read_text() for name in "abc"} == {"mine"}
    assert statuses(shout(inputs, out, overwrite=True)) == ["written"] * 3


def test_a_foreign_or_annotated_report_is_replaced_only_by_overwriting(folders):
    for _ in range(2):
        write_text(folders[1] / "report", "mine")
        assert "already exists" in refusal(shout, *folders)
        assert (folders[1] / "report").read_text() == "mine"
        shout(*folders, overwrite=True)


def test_a_run_in_which_everything_failed_does_not_fix_the_folder_s_settings(folders):
    assert len(shout(*folders, {"size": 0}, during=lambda name: 1 / 0).failed) == 3
    assert not shout(*folders, {"size": 1}).failed


def test_another_cohort_with_the_same_names_does_not_replace_the_first(folders, tmp_path):
    shout(*folders)
    other = shutil.copytree(folders[0], tmp_path / "other")
    (other / "a").write_text("x")
    (other / "c").unlink()
    summary = shout(other, folders[1])
    assert statuses(summary) == ["failed", "kept"]
    assert "another place" in summary.failed[0].reason
    assert summary.leftovers == ("c",)
    assert (folders[1] / "a").read_text() == "A"


def test_a_task_may_lose_its_first_input_and_get_it_back(tmp_path):
    def run(*names):
        def work(outputs):
            for output in outputs:
                write_text(output, " ".join(names))

        inputs = [tmp_path / name / "scan" for name in names]
        outputs = [tmp_path / "out" / name for name in ("fused", *names)]
        summary = run_tasks([Task("fused", inputs, work, outputs)], tmp_path / "out", settings={})
        return statuses(summary), summary.leftovers

    for name in "axial", "coronal":
        write_text(tmp_path / name / "scan", name)
    assert run("axial", "coronal") == (["written"], ())
    assert run("coronal") == (["written"], ("axial",))
    assert run("axial", "coronal") == (["written"], ())


def test_a_task_that_fails_writes_nothing_and_stops_nobody(folders):
    def trouble(name):
        if name != "c":
            raise {"a": RuntimeError("two\nlines"), "b": Skipped("Not a scan.")}[name]

    summary = shout(*folders, during=trouble)
    assert str(summary) == "3 scans: 1 written, 1 left out, 1 failed."
    assert summary.failed[0].reason == "Unexpected RuntimeError: two lines"
    assert sorted(file.name for file in folders[1].glob("[!.]*")) == ["c", "report"]
    (folders[0] / "c").write_bytes(b"\xff")
    summary = shout(*folders)
    assert statuses(summary) == ["written", "written", "failed"]
    assert "out of date" in summary.failed[0].reason


def test_the_last_of_several_jobs_reports_the_work_of_all(folders):
    beside = []
    summary = shout(*folders, during=lambda name: beside.append(Context().run(shout, *folders)))
    assert statuses(beside[0]) == ["busy", "written", "written"]
    assert statuses(summary) == ["written", "kept", "kept"]
    assert (folders[1] / "report").read_text() == "A B C"


def test_threaded_tasks_overlap_and_are_reported_in_order(folders, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    all_begun = Barrier(3, timeout=30)

    def during(name):
        all_begun.wait()
        if name == "b":
            raise ValueError("spoilt")

    inputs, out = folders
    summary = shout(inputs, out, during=during, is_threaded=True)
    assert statuses(summary) == ["written", "failed", "written"]
    assert [(out / name).exists() for name in "abc"] == [True, False, True]
    assert statuses(shout(inputs, out)) == ["kept", "written", "kept"]
