"""Tells the model of a repository's AGENTS.md and skills, once it works there."""

import asyncio
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import accumulate, pairwise

from core.agent.runtime import Runtime
from core.errors import SandboxError
from core.events import Guide, Guided, Skill
from core.ports.workspace import Findings
from core.workspace.skills import BrokenSkillError, parse_skill

_WORD = re.compile(r"[\w~./@+-]+")
_FOLDER_COMES_NEXT = ("cd", "pushd", "-C")
_MAX_SEARCHED = 2000
_MAX_PATHS = 20
_MAX_GUIDE = 20_000
_SECONDS = 5


def paths_in(step: str) -> list[str]:
    """Returns the words that may lead into a repository. Most steps have none, and so cost no call to the host."""
    words = _WORD.findall(step[:_MAX_SEARCHED])
    after_cd = [word for before, word in pairwise(words) if before in _FOLDER_COMES_NEXT]
    return list(dict.fromkeys([*after_cd, *(word for word in words if "/" in word)]))[:_MAX_PATHS]


async def new_guidance(runtime: Runtime, paths: Sequence[str]) -> list[Guided]:
    """Returns an event, if there is anything that the thread has not been told as it reads now."""
    found = await find_guidance(runtime, paths)
    runtime.guidance_read.update(found.guides, found.skills)
    guides = _new_guides(runtime, found.guides)
    skills = _new_skills(runtime, found)
    return [Guided(guides=tuple(guides), skills=tuple(skills))] if guides or skills else []


async def find_guidance(runtime: Runtime, paths: Sequence[str]) -> Findings:
    with suppress(SandboxError, TimeoutError):  # The next step reports what is wrong.
        async with asyncio.timeout(_SECONDS):
            known = list(runtime.guidance_read)
            return await runtime.sandbox.workspace.find_guidance(runtime.thread.main.id, paths, known)
    return Findings({}, {})


def skills_in(found: Findings) -> list[Skill]:
    """A broken skill is left out, and so is a second one of the same name."""
    skills: dict[str, Skill] = {}
    for path, text in found.skills.items():
        with suppress(BrokenSkillError):
            if skill := parse_skill(text, path):
                skills.setdefault(skill.name, skill)
    return list(skills.values())


def _new_skills(runtime: Runtime, found: Findings) -> list[Skill]:
    """All together get about an eighth of the context."""
    told = [skill for guided in runtime.state.guidance for skill in guided.skills]
    room = runtime.settings.context_tokens // 2 - sum(len(skill.line) for skill in told)
    new = [skill for skill in skills_in(found) if _is_new(skill, runtime)]
    sizes = accumulate(len(skill.line) for skill in new)
    return [skill for skill, size in zip(new, sizes, strict=True) if size <= room]


def _is_new(skill: Skill, runtime: Runtime) -> bool:
    known = runtime.state.skills.get(skill.name)
    return not known or (known.path != skill.path and known not in runtime.state.equipment.skills)


def _new_guides(runtime: Runtime, texts: Mapping[str, str]) -> list[Guide]:
    """Guides are never shortened, so all together get about a quarter of the context, at four characters a token."""
    told = [guide for guided in runtime.state.guidance for guide in guided.guides]
    latest = {guide.path: guide for guide in told}
    room = runtime.settings.context_tokens - sum(len(guide.text) for guide in told)
    guides = []
    for path, raw in texts.items():
        text = runtime.services.logs.masker.hide(raw.strip())
        if not text or (path in latest and _shows(latest[path], text)):
            continue
        shown = text[: max(min(room, _MAX_GUIDE), 0)]
        room -= len(shown)
        guides.append(Guide(path=path, text=shown, is_cut=shown != text))
    return guides


def _shows(guide: Guide, text: str) -> bool:
    return text.startswith(guide.text) if guide.is_cut else text == guide.text
