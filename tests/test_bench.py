"""Nothing else runs the benchmarks, so this notices when a change breaks what they all stand on."""

import importlib

import pytest

from bench.rig import rig

pytestmark = pytest.mark.slow


BENCHMARKS = ["chaos", "compare", "everyday", "results", "risk", "sandboxes", "scale", "speed", "tasks", "workers"]


@pytest.mark.parametrize(
    "name", [*BENCHMARKS, "browser", "first_request", "proxy", "undo", "harbor.driver", "harbor.trial"]
)
def test_each_benchmark_loads(name):
    assert importlib.import_module(f"bench.{name}").__doc__


async def test_the_rig_takes_a_step_beside_bare_ssh(image, variables):
    async with rig(SHELLHAND_CACHE=variables["SHELLHAND_CACHE"]) as bot, bot.process(), bot.bare_ssh() as ssh:
        task = await bot.task()
        await task.step("echo hi > shared")
        assert (await ssh.run("cat shared")).stdout == "hi\n"
        await task.finish()
