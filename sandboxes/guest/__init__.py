"""Files that go inside sandboxes. The scripts use only Python 3.8's standard library."""

from importlib.resources import files


def guest_file(name: str) -> bytes:
    return files(__name__).joinpath(name).read_bytes()
