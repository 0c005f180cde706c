import pytest
from files.checks import contents, refusal
from files.makers import link

from LowFieldDenoiseLib.io.atomic import atomic_file, atomic_folder, together


def put(path, text, overwrite=False):
    with atomic_file(path, overwrite=overwrite) as partial:
        partial.write_text(text)


def test_an_interrupted_write_leaves_the_old_file_and_nothing_else(tmp_path):
    put(tmp_path / "a", "old")
    with pytest.raises(KeyboardInterrupt), atomic_file(tmp_path / "a", overwrite=True) as partial:
        partial.write_text("half")
        raise KeyboardInterrupt
    assert contents(tmp_path) == {"a": b"old"}


def test_a_file_that_appears_during_the_write_is_not_replaced(tmp_path):
    def write_slowly():
        with atomic_file(tmp_path / "a") as partial:
            partial.write_text("ours")
            (tmp_path / "a").write_text("theirs")

    assert "already exists" in refusal(write_slowly)
    assert contents(tmp_path) == {"a": b"theirs"}


def test_a_folder_is_replaced_whole_and_only_at_the_end(tmp_path):
    put(tmp_path / "model/old", "old")
    with atomic_folder(tmp_path / "model", overwrite=True) as partial:
        (partial / "new").write_text("new")
        assert contents(tmp_path / "model") == {"old": b"old"}
    assert contents(tmp_path) == {"model/new": b"new"}


def test_outputs_written_together_appear_all_or_none(tmp_path):
    def write_both(second):
        with together():
            put(tmp_path / "a", "first")
            put(tmp_path / second, "second")

    put(tmp_path / "taken", "old")
    assert "already exists" in refusal(write_both, "taken")
    assert "both named" in refusal(write_both, "a")
    assert contents(tmp_path) == {"taken": b"old"}
    write_both("b")
    assert contents(tmp_path) == {"taken": b"old", "a": b"first", "b": b"second"}


def test_a_write_inside_an_unfinished_folder_arrives_with_that_folder(tmp_path):
    with atomic_folder(tmp_path / "model") as partial:
        put(partial / "weights", "new")
    assert contents(tmp_path) == {"model/weights": b"new"}


def test_a_link_is_replaced_and_what_it_points_to_is_left_alone(tmp_path):
    put(tmp_path / "original", "old")
    link(tmp_path / "link", tmp_path / "original")
    put(tmp_path / "link", "new", overwrite=True)
    assert contents(tmp_path) == {"original": b"old", "link": b"new"}


def test_a_name_as_long_as_the_system_allows_can_be_written(tmp_path):
    put(tmp_path / ("x" * 255), "text")
    assert contents(tmp_path) == {"x" * 255: b"text"}
