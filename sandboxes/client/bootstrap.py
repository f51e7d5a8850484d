"""Starts `sandboxes.remote` at the far end of an SSH connection, without writing it to the host's disk."""

from functools import cache
from importlib.resources import files

# Any login shell can parse this command. The program then arrives as the first line on stdin.
COMMAND = "python3 -I -S -c 'import sys; exec(eval(sys.stdin.buffer.readline()))'"

_LOADER = """
import importlib.util, sys
if sys.version_info < (3, 8):
    sys.exit("its python3 is older than 3.8. Install a newer one there")
class Loader:
    def find_spec(self, name, path, target=None):
        if name in SOURCES:
            return importlib.util.spec_from_loader(name, self, is_package="." not in name)
    def create_module(self, spec):
        pass
    def exec_module(self, module):
        exec(compile(SOURCES[module.__name__], module.__name__, "exec"), vars(module))
sys.meta_path.insert(0, Loader())
importlib.import_module("remote.server").serve(CHANNEL, VARIABLES)
"""


def first_line(channel: str, variables: dict[str, str]) -> bytes:
    """Returns the line that `COMMAND` reads and runs."""
    program = f"SOURCES = {_sources()!a}\nCHANNEL = {channel!a}\nVARIABLES = {variables!a}\n{_LOADER}"
    return f"{program!a}\n".encode()


@cache
def _sources() -> dict[str, str]:
    """Returns the source of each module, by the name that the module has on the host."""
    sources = {}
    for file in files("sandboxes.remote").iterdir():
        if file.name.endswith(".py"):
            module = f"remote.{file.name.removesuffix('.py')}".removesuffix(".__init__")
            sources[module] = file.read_text("utf-8")
    return sources
