"""A file with recorded text is for its owner alone, and is written whole or not at all."""

import errno
import os
import sys
from pathlib import Path

import pytest

from ctxview.util.errors import CtxviewError
from ctxview.util.files import save_new


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no mode bits.")
@pytest.mark.parametrize(
    ("command", "mode"),
    [("plan --emit", 0o600), ("redact -o", 0o600), ("report --format prometheus -o", 0o644)],
)
def test_only_a_file_without_recorded_text_can_be_read_by_others(run, command, mode):
    umask = os.umask(0o022)
    try:
        assert run(*command.split(), "out", "--sample", "korean-support")[0] == 0
    finally:
        os.umask(umask)
    assert Path("out").stat().st_mode & 0o777 == mode


@pytest.mark.parametrize(
    ("failure", "raised"),
    [(OSError(errno.ENOSPC, "No space left"), CtxviewError), (KeyboardInterrupt(), KeyboardInterrupt)],
)
def test_a_failed_write_leaves_no_file(failure, raised):
    def parts():
        yield b"x" * 100_000
        raise failure

    with pytest.raises(raised):
        save_new(Path("out"), parts())
    assert not Path("out").exists()


def test_an_existing_file_is_left_as_it_is():
    Path("out").write_text("mine")
    with pytest.raises(CtxviewError, match="exists"):
        save_new(Path("out"), [b"new"])
    assert Path("out").read_text() == "mine"
