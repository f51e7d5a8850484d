"""Gathers the facts that a task opens with, so that the model need neither guess them nor spend steps on them."""

import asyncio
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

from core.agent.access_facts import describe_credentials, describe_network, describe_worktrees
from core.agent.guiding import new_guidance
from core.agent.runtime import Runtime
from core.errors import SandboxError
from core.events import CheckoutEnded, Oriented
from core.ports.sandbox import Survey
from core.text.cutting import clip
from core.text.wording import count, duration
from core.thread.neighbours import busy_threads_in_sight
from core.thread.task import Task

_SURVEY_SECONDS = 5  # A sandbox that is slow or broken must not hold up a question that needs none.
_MAX_NEIGHBOURS_NAMED = 3
_MAX_LISTING = 300


async def orient(runtime: Runtime, task: Task) -> None:
    zone = f" ({_quoted(task.question.timezone)})" if task.question.timezone else ""
    facts = [f"{task.started_at:%A %Y-%m-%d %H:%M} UTC. Asked by {_quoted(task.question.author.name)}{zone}."]
    if survey := await _survey(runtime):
        facts += _describe_computer(survey, runtime)
    if folders := runtime.sandbox.persistent_folders:
        facts.append(f"After a long idle, only these folders are kept: {', '.join(folders)}.")
    facts.append(f"Network: {describe_network(runtime.settings)}.")
    facts += describe_credentials(runtime.services.channels.credentials_of(runtime.thread.channel))
    if isinstance(task.checkout, CheckoutEnded):
        facts += describe_worktrees(task.checkout)
    facts.append(f"Limits: {_describe_limits(runtime)}.")
    if neighbours := await _describe_neighbours(runtime):
        facts.append(neighbours)
    runtime.guidance_read.clear()
    guidance = await new_guidance(runtime, []) if survey else []
    await runtime.log.append(Oriented(message=task.question.seq, facts=tuple(facts)), *guidance)


async def _survey(runtime: Runtime) -> Survey | None:
    with suppress(SandboxError, TimeoutError):  # The first step reports what is wrong.
        async with asyncio.timeout(_SURVEY_SECONDS):
            return await runtime.sandbox.survey(runtime.thread.main.id)
    return None


def _describe_computer(survey: Survey, runtime: Runtime) -> Iterator[str]:
    place = "the team's own host" if runtime.sandbox.is_team_host else "a sandbox"
    yield f"You are {_quoted(survey.user)} on {place}: {clip(survey.system, 80)}."
    yield f"Folder {_quoted(survey.folder, 200)}: {_describe_entries(survey)}"
    if survey.awaits_setup:
        yield "The team's set-up script may add files before your first step."


def _describe_entries(survey: Survey) -> str:
    names = [_quoted(name) for name in survey.entries]
    shown = [name for index, name in enumerate(names) if len(" ".join(names[: index + 1])) <= _MAX_LISTING]
    if survey.has_more_entries or shown != names:
        shown.append("…")
    return " ".join(shown) or "(empty)"


def _describe_limits(runtime: Runtime) -> str:
    settings = runtime.settings
    limits = [count(settings.max_steps, "step"), duration(settings.max_seconds)]
    if not runtime.sandbox.is_team_host:
        limits += [f"{settings.memory_mb} MB of memory", f"{settings.disk_mb} MB of disk"]
    return ", ".join(limits)


async def _describe_neighbours(runtime: Runtime) -> str | None:
    """Their questions are left out, since the model might take one for its own."""
    logs = runtime.services.logs
    busy = await logs.database.run(partial(busy_threads_in_sight, viewer=runtime.thread))
    others = [thread for thread in busy if thread not in (runtime.thread, runtime.thread.main)]
    states = [(await logs.open(thread)).state for thread in others[:_MAX_NEIGHBOURS_NAMED]]
    askers = [f"one for {_quoted(state.task.question.author.name)}" for state in states if state.task]
    if not askers:
        return None
    more = " and more" if len(others) > _MAX_NEIGHBOURS_NAMED else ""
    return f"Other tasks at work on this computer: {', '.join(askers)}{more}."


def _quoted(name: str, limit: int = 60) -> str:
    """Anyone may have chosen a name, so none may pass for a fact of its own."""
    name = clip(name, limit)
    return name if re.fullmatch(r"[\w./@+-]+", name) else json.dumps(name, ensure_ascii=False)
