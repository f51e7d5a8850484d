"""Starts `sandboxes.remote` at the far end of an SSH connection, without writing it to the host's disk."""

import json
from functools import cache
from importlib.resources import files

# Any login shell can parse this command. It runs the first line of stdin, which is the loader.
COMMAND = "python3 -I -S -c 'import sys; exec(eval(sys.stdin.buffer.readline()))'"

# The loader must parse on an old Python too. The start makes many objects and little garbage, so it runs without the
# garbage collector. Freezing those objects then keeps each forked request from copying their memory.
_LOADER = """
import gc, sys
gc.disable()
import importlib.util, json
if sys.version_info < (3, 8):
    sys.exit("its python3 is older than 3.8. Install a newer one there")
sources, channel, variables = json.loads(sys.stdin.buffer.readline())
class Loader:
    def find_spec(self, name, path, target=None):
        if name in sources:
            return importlib.util.spec_from_loader(name, self, is_package="." not in name)
    def create_module(self, spec):
        pass
    def exec_module(self, module):
        exec(compile(sources[module.__name__], module.__name__, "exec"), vars(module))
sys.meta_path.insert(0, Loader())
server = importlib.import_module("remote.server")
gc.freeze()
gc.enable()
server.serve(channel, variables)
"""


def stdin_lines(channel: str, variables: dict[str, str]) -> bytes:
    """Returns what `COMMAND` expects on stdin: the loader, and then the program and its arguments."""
    program = json.dumps([_sources(), channel, variables])
    return f"{_LOADER!a}\n{program}\n".encode()


@cache
def _sources() -> dict[str, str]:
    """Returns the source of each module, by the name that the module has on the host."""
    sources = {}
    for file in files("sandboxes.remote").iterdir():
        if file.name.endswith(".py"):
            module = f"remote.{file.name.removesuffix('.py')}".removesuffix(".__init__")
            sources[module] = file.read_text("utf-8")
    return sources
