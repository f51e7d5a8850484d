import ast

import pytest

from core.tools.base import ToolCall
from core.tools.registry import AGENT_TOOLSET, toolset_for
from core.tools.toolset import BadCallError, Toolset
from core.values import Thread
from tests.core.script import THREAD, call
from tests.support import ROOT


def test_a_tool_needs_no_argument():
    class Uptime(ToolCall):
        """Say how long the sandbox has been up."""

        name = "uptime"

    toolset = Toolset([Uptime])
    assert toolset.specs[0].parameters["required"] == []
    assert isinstance(toolset.parse(call("uptime")), Uptime)


def test_only_a_person_can_reset():
    manual = Thread("manual", THREAD.channel, THREAD.ref, parent_id=THREAD.id)
    assert toolset_for(manual).parse(call("reset")).input == "!reset"
    with pytest.raises(BadCallError, match="Unknown tool 'reset'"):
        toolset_for(THREAD).parse(call("reset"))


def test_no_code_compares_anything_with_a_tools_name():
    names = {spec.name for spec in AGENT_TOOLSET.specs} | {"reset"}
    # In the risk rules and the masker these are words of the shell and of settings. Migrations never change.
    exempt = ("core/risk/", "core/text/", "core/store/migrations/")
    found = []
    for path in [*ROOT.glob("core/**/*.py"), *ROOT.glob("bots/**/*.py")]:
        source = path.read_text()
        if any(f'"{name}"' in source for name in names) and not str(path.relative_to(ROOT)).startswith(exempt):
            tests = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Compare | ast.MatchValue)]
            constants = [node for test in tests for node in ast.walk(test) if isinstance(node, ast.Constant)]
            found += [f"{path}:{node.lineno}" for node in constants if node.value in names]
    assert found == []
