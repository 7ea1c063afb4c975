"""Which files of a project are read."""

import os
from pathlib import Path

import pytest

from ctxview.util import source_files
from ctxview.util.errors import CtxviewError
from ctxview.util.source_files import Project


def project(files, root="."):
    for name, content in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_bytes(content)
    return Project(Path(root))


def texts(found):
    return {file.relative.as_posix(): file.text for file in found.files}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_encoding_and_the_line_ends_do_not_change_the_lines(encoding):
    files = {
        "a.txt": "é\r\nb\rc".encode(encoding),
        "b.txt": b"x",
        ".gitignore": "b.txt\r\n.*\r\n".encode(encoding),
    }
    assert texts(project(files)) == {"a.txt": "é\nb\nc"}


def test_the_rules_of_the_repository_apply_to_a_folder_inside_it():
    files = {".git/HEAD": b"x", ".gitignore": b"*.gen\n", "app/a.py": b"a", "app/b.gen": b"b"}
    assert texts(project(files, "app")) == {"a.py": "a"}


def test_a_folder_that_is_named_is_read_even_if_it_is_ignored():
    assert texts(project({".git/HEAD": b"x", ".gitignore": b"app/\n", "app/a.py": b"a"}, "app")) == {
        "a.py": "a"
    }


@pytest.mark.skipif(os.name != "posix", reason="pipes and links")
def test_binary_files_pipes_and_loops_are_skipped():
    os.mkfifo("pipe")
    Path("loop").symlink_to(".")
    assert texts(project({"a.py": b"a", "b.png": b"\x89PNG\0\0", "c.txt": b"x" * 1_000_001})) == {"a.py": "a"}


def test_a_project_that_is_too_large_is_not_searched_in_part(monkeypatch, run):
    monkeypatch.setattr(source_files, "MAX_FILES", 1)
    assert project({"a.py": b"a", "b.py": b"b"}).files == []
    assert "give --source a smaller folder" in run("check", "--sample", "timestamp", "--source", ".")[1]


def test_the_source_must_be_a_folder():
    with pytest.raises(CtxviewError, match="nowhere: the source must be a folder"):
        Project(Path("nowhere"))
