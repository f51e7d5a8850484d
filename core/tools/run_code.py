"""The `run_code` tool."""

import ast
import hashlib
import re
import warnings
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from core.events import ActionEnded
from core.ports.posts import ToolLook
from core.ports.sandbox import ActionId
from core.risk.submission import Submission
from core.text.cutting import clip
from core.tools.base import Action, Text, ToolContext, Traits
from core.tools.run import Run

_ALIASES = {"js": "javascript", "node": "javascript", "nodejs": "javascript", "py": "python", "python3": "python"}
_INTERPRETERS = {"javascript": "node --no-warnings --input-type=module", "python": "python3 -"}
# A module has no `require`, and models write it anyway. Both of these are hoisted, so no line changes its number.
_REQUIRE = """
import { createRequire as _createRequire } from "node:module";
function require(name) { return _createRequire(process.cwd() + "/")(name); }"""
_DEFINES_REQUIRE = re.compile(r"\brequire\s*=|function\s+require\b")
_NODES_OWN_FRAME = re.compile(r"^ +at .*\bnode:internal/[^{\n]*\n", re.MULTILINE)


def _language(name: object) -> object:
    return _ALIASES.get(name.lower(), name.lower()) if isinstance(name, str) else name


class RunCode(Action):
    """Run JavaScript (default; has fetch, top-level await) or Python."""

    name = "run_code"
    syntax = "program"
    traits = Traits(ToolLook(card_question="Run this code?"), can_be_hurried=True, has_live_output=True)

    code: Text = Field(pattern=r"\S")
    language: Annotated[Literal["javascript", "python"], BeforeValidator(_language)] = "javascript"
    timeout: float | None = Field(None, gt=0, le=86400)

    @model_validator(mode="after")
    def _check_syntax(self) -> Self:
        """The gate would ask people about Python that it can't parse. The model should mend that instead."""
        if self.language != "python":
            return self
        try:
            with warnings.catch_warnings(action="ignore"):
                ast.parse(self.code)
        except SyntaxError as error:
            raise ValueError(f"SyntaxError at line {error.lineno}, {self._line(error.lineno)}: {error.msg}") from None
        except MemoryError:
            raise ValueError("the code is nested too deeply") from None
        return self

    @property
    def input(self) -> str:
        return self.code

    @property
    def submission(self) -> Submission:
        return Submission(self.code, language="Python" if self.language == "python" else "JavaScript")

    @property
    def deadline(self) -> float | None:
        return self.timeout

    async def perform(self, action: ActionId, context: ToolContext) -> ActionEnded:
        result = await Run(command=self._command(), timeout=self.timeout).perform(action, context)
        output = _NODES_OWN_FRAME.sub("", result.output)
        status = result.status
        line = _line_of_error(output)
        if line and not result.ok:
            status += f"; the error is at line {line}, {self._line(int(line[:9]))}"
        return result.model_copy(update={"output": output, "status": status})

    def _command(self) -> str:
        code = self.code
        if self.language == "javascript" and "require(" in code and not _DEFINES_REQUIRE.search(code):
            code += _REQUIRE
        end_marker = hashlib.sha256(code.encode()).hexdigest()  # No code can hold its own hash.
        # The gate judges only the code, so no function or alias of the thread may stand in for the interpreter.
        return f"command {_INTERPRETERS[self.language]} <<'{end_marker}'\n{code}\n{end_marker}"

    def _line(self, number: int | None) -> str:
        lines = self.code.split("\n")
        number = min(max(number or 1, 1), len(lines))
        return f"`{clip(lines[number - 1].strip(), 120)}`"


def _line_of_error(output: str) -> str | None:
    """Returns the innermost line of the program itself in a stack trace. Node prints that first, and Python last."""
    if in_node := re.findall(r"\[eval1\]:(\d+)", output):
        return str(in_node[0])
    if in_python := re.findall(r'"<stdin>", line (\d+)', output):
        return str(in_python[-1])
    return None
