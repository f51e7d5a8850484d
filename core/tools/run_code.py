import ast
import hashlib
import re
import warnings
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from core.events import ActionEnded
from core.ports.sandbox import ActionId
from core.risk.submission import Submission
from core.text.cutting import clip
from core.tools.base import Action, Text, ToolContext
from core.tools.run import Run

_ALIASES = {"js": "javascript", "node": "javascript", "nodejs": "javascript", "py": "python", "python3": "python"}
_INTERPRETERS = {"javascript": "node --no-warnings --input-type=module", "python": "python3 -"}
# A module has no `require`, and models write it anyway. Both of these are hoisted, so no line changes its number.
_REQUIRE = """
import { createRequire as _createRequire } from "node:module";
function require(name) { return _createRequire(process.cwd() + "/")(name); }"""
_NODES_OWN_FRAME = re.compile(r"^ +at .*\bnode:internal/[^{\n]*\n", re.MULTILINE)


def _language(name: object) -> object:
    return _ALIASES.get(name.lower(), name.lower()) if isinstance(name, str) else name


class RunCode(Action):
    """Run a JavaScript or Python program in the sandbox, and return what it prints.

    JavaScript has fetch, top-level await and console.log.
    """

    name = "run_code"
    syntax = "program"

    code: Text = Field(pattern=r"\S")
    language: Annotated[Literal["javascript", "python"], BeforeValidator(_language)] = "javascript"
    timeout: float = Field(120, gt=0, le=86400, description="Seconds until it is killed.")

    @model_validator(mode="after")
    def _check_syntax(self) -> Self:
        """The gate would ask people about Python that it can't parse. A slip is for the model to mend."""
        try:
            with warnings.catch_warnings(action="ignore"):
                ast.parse(self.code if self.language == "python" else "")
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

    async def perform(self, action: ActionId, means: ToolContext) -> ActionEnded:
        result = await Run(command=self._command(), timeout=self.timeout).perform(action, means)
        output, status = _NODES_OWN_FRAME.sub("", result.output), result.status
        # The innermost line of its own: Node prints that first, and Python last.
        lines = re.findall(r"\[eval1\]:(\d+)", output)[:1] or re.findall(r'"<stdin>", line (\d+)', output)[-1:]
        if lines and not result.ok:
            status += f"; the error is at line {lines[0]}, {self._line(int(lines[0][:9]))}"
        return result.model_copy(update={"output": output, "status": status})

    def _command(self) -> str:
        uses_require = "require(" in self.code and not re.search(r"\brequire\s*=|function\s+require\b", self.code)
        code = self.code + _REQUIRE * (uses_require and self.language == "javascript")
        end = hashlib.sha256(code.encode()).hexdigest()
        return f"{_INTERPRETERS[self.language]} <<'{end}'\n{code}\n{end}"

    def _line(self, number: int | None) -> str:
        lines = self.code.split("\n")
        return f"`{clip(lines[min(max(number or 1, 1), len(lines)) - 1].strip(), 120)}`"
