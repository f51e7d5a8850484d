"""The few bash commands that the in-memory sandbox understands."""

import asyncio
import posixpath
import re
import shlex
from dataclasses import dataclass, field

HOME = "/root"
_SEPARATORS = (";", "&&", "&")


class UnknownCommandError(Exception):
    """The test must script this command, or use a real sandbox."""


@dataclass(eq=False)
class Process:
    command: str
    task: object
    ended: asyncio.Event = field(default_factory=asyncio.Event)


@dataclass
class Machine:
    """What the shells of one sandbox share."""

    scripts: dict
    files: dict = field(default_factory=dict)  # A path maps to its bytes, or to None for a folder.
    processes: list = field(default_factory=list)


class Shell:
    """Runs simple commands that are joined by `;`, `&&` or `&`. Their output may go to a file by `>` or `>>`.

    The only expansion is a product such as `$((6 * 7))`, by which tests tell a command's output from its text.
    """

    def __init__(self, machine):
        self._machine = machine
        self.folder = HOME

    def resolve(self, path):
        if path.startswith("~"):
            path = HOME + path[1:]
        return posixpath.normpath(posixpath.join(self.folder, path))

    async def run(self, command, task, write):
        """Passes the output to `write` as it comes, and returns the exit status."""
        status = 0
        is_skipped = False
        for words, separator in _parse(command):
            if not is_skipped:
                status = await self._run_one(words, task, write, in_background=separator == "&")
            is_skipped = separator == "&&" and status != 0
        return status

    async def _run_one(self, words, task, write, in_background):
        line = " ".join(words)
        match words:
            case _ if line in self._machine.scripts:
                output, status = self._machine.scripts[line]()
            case ["sleep", seconds]:
                process = Process(line, task)
                self._machine.processes.append(process)
                asyncio.get_running_loop().call_later(float(seconds), process.ended.set)
                if not in_background:
                    await process.ended.wait()
                return 0
            case [*words, ">" | ">>" as mode, name]:
                output, status = self._run_builtin(words)
                path = self.resolve(name)
                kept = self._machine.files.get(path, b"") if mode == ">>" else b""
                self._machine.files[path] = kept + output.encode()
                return status
            case _:
                output, status = self._run_builtin(words)
        write(output)
        return status

    def _run_builtin(self, words):
        """Returns the output and the exit status."""
        files = self._machine.files
        match words:
            case ["true"]:
                return "", 0
            case ["false"]:
                return "", 1
            case ["echo", *text]:
                return " ".join(text) + "\n", 0
            case ["seq", first, last]:
                return "".join(f"{number}\n" for number in range(int(first), int(last) + 1)), 0
            case ["pwd"]:
                return f"{self.folder}\n", 0
            case ["ls"]:
                inside = sorted(path for path in files if posixpath.dirname(path) == self.folder)
                return "".join(f"{posixpath.basename(path)}\n" for path in inside), 0
            case ["cat", name] if self.resolve(name) in files:
                return files[self.resolve(name)].decode(), 0
            case ["cat", name]:
                return f"cat: {name}: No such file or directory\n", 1
            case ["cd", name] if self.resolve(name) in files:
                self.folder = self.resolve(name)
            case ["mkdir", *names]:
                files.update(dict.fromkeys(map(self.resolve, names)))
            case ["touch", name]:
                files.setdefault(self.resolve(name), b"")
            case ["rm", "-r" | "-rf", name]:
                for path in list(files):
                    if f"{path}/".startswith(f"{self.resolve(name)}/"):
                        del files[path]
            case ["nosuchtool", *_]:
                return "bash: nosuchtool: command not found\n", 127
            case _:
                raise UnknownCommandError(" ".join(words))
        return "", 0


def _parse(command):
    """Yields the words of each simple command, and the separator that follows them."""
    command = re.sub(r"\$\(\((\d+) \* (\d+)\)\)", lambda product: str(int(product[1]) * int(product[2])), command)
    unquoted = re.sub(r"'[^']*'|(?<= )#.*", "", command)
    if any(character in unquoted for character in "$`|(*\n"):
        raise UnknownCommandError(command)
    lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    words = []
    for token in [*lexer, ";"]:
        if token not in _SEPARATORS:
            words.append(token)
        elif words:
            yield words, token
            words = []
