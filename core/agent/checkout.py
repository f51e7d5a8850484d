"""Brings the channel's repositories up to date before a task's first step, and gives its thread worktrees."""

from core.agent.failures import records_failures
from core.agent.readiness import explaining_silence, wait_for_sandbox
from core.agent.runtime import Runtime
from core.errors import SandboxError
from core.events import CheckoutEnded, CheckoutStarted
from core.ports.sandbox import ActionId
from core.settings.repos import parse_repos
from core.thread.task import Task
from core.workspace.worktrees import checkout_command, outcome_of

_TIMEOUT_SECONDS = 1800


@records_failures
async def check_out(runtime: Runtime, task: Task) -> None:
    """A failure does not end the task, since its question may not need the repositories."""
    try:
        await wait_for_sandbox(runtime, task)
        outcome = await _run_git(runtime, task)
    except SandboxError as error:
        outcome = CheckoutEnded(problems=(str(error),))
    await runtime.log.append(outcome)


async def _run_git(runtime: Runtime, task: Task) -> CheckoutEnded:
    repos = parse_repos(runtime.settings.repos)
    if not repos:  # The settings have changed since a restart.
        return CheckoutEnded()
    if not task.checkout:
        await runtime.log.append(CheckoutStarted(sandbox=runtime.sandbox.name))
    assert task.checkout
    command = checkout_command(repos, runtime.thread.main, task.question.author, fetches=not task.question.call)
    with explaining_silence(runtime, "Fetching the channel's repositories."):
        result = await runtime.sandbox.run(ActionId(task.id, task.checkout.seq), command, _TIMEOUT_SECONDS)
    return outcome_of(result, repos)
