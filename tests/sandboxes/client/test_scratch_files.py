"""The host's files without a name, through which a command and its variables pass."""

import os

from sandboxes.remote.state import State


def test_scratch_files_work_on_a_host_without_memfd(monkeypatch, tmp_path):
    monkeypatch.delattr(os, "memfd_create", raising=False)
    state = State.__new__(State)  # Its constructor would make folders in this machine's /dev/shm.
    state._memory = tmp_path / "memory"
    state._memory.mkdir()
    with state.scratch_file() as first, state.scratch_file() as second:
        with open(f"/proc/self/fd/{first.fileno()}", "wb") as reopened:
            reopened.write(b"saved")
        assert (first.read(), second.read()) == (b"saved", b"")
        assert not list(state._memory.iterdir())
