"""Reads skills in the Agent Skills format. Each is a folder, whose SKILL.md begins with a name and a description."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

import yaml

from core.errors import SettingsError
from core.events import Skill
from core.settings.user_files import read_team_file
from core.text.cutting import one_line

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)\n---[ \t]*(?:\n|$)", re.DOTALL)
_UNQUOTED_WITH_COLON = re.compile(r"^([\w-]+): +(?![\"'|>])(.*:(?: .*)?)$", re.MULTILINE)
_NAME = re.compile(r"[\w .:-]{1,64}")
_MAX_FRONT_MATTER = 8000
_MAX_DESCRIPTION = 1024
_MAX_FILES = 2000
_MAX_BYTES = 20_000_000
_LEFT_OUT = (".git", "__pycache__")


class BrokenSkillError(Exception):
    """The message says what is wrong with it, and how to mend that."""


@dataclass
class TeamSkills:
    skills: list[Skill] = field(default_factory=list)  # Their paths are relative, as are the keys of `files`.
    files: dict[str, Path] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)


def parse_skill(text: str, path: str) -> Skill | None:
    """Returns None for a skill that is not meant for a model to pick."""
    fields = _front_matter(text)
    name = fields.get("name") or PurePosixPath(path).parent.name
    description = fields.get("description")
    if not isinstance(description, str) or not description.strip():
        raise BrokenSkillError("it has no description. Add a line such as `description: Use this to deploy the shop`")
    if not isinstance(name, str) or not _NAME.fullmatch(name):
        raise BrokenSkillError("its name should be up to 64 letters, digits and hyphens")
    if str(fields.get("disable-model-invocation")).lower() == "true":
        return None
    return Skill(name=name, description=one_line(description, _MAX_DESCRIPTION), path=path)


def read_team_skills(folders: Sequence[Path]) -> TeamSkills:
    """A broken skill is left out, and so is a second one of the same name."""
    found = TeamSkills()
    for folder in folders:
        files = sorted(folder.glob("*/SKILL.md"))
        if not files:
            found.problems.append(f"{folder} holds no NAME/SKILL.md. List the folder that the skills' folders are in.")
        for file in files:
            try:
                _add(found, file)
            except BrokenSkillError as error:
                found.problems.append(f"{file}: {error}.")
            except (SettingsError, OSError) as error:
                found.problems.append(str(error))
    return found


def _add(found: TeamSkills, file: Path) -> None:
    skill = parse_skill(read_team_file(file), f"{file.parent.name}/{file.name}")
    if not skill:
        return
    if any(skill.name == other.name or skill.path == other.path for other in found.skills):
        raise BrokenSkillError("an earlier skill has the same name. Rename one of them")
    found.files |= {str(each.relative_to(file.parent.parent)): each for each in _files_in(file.parent)}
    found.skills.append(skill)


def _front_matter(text: str) -> dict[str, object]:
    block = _FRONT_MATTER.match(text[:_MAX_FRONT_MATTER].replace("\u00a0", " "))  # Web pages give no-break spaces.
    if not block:
        raise BrokenSkillError("it should begin with a name and a description between two lines of ---")
    # A description with a colon and no quotes is not YAML, but it is common.
    quoted = _UNQUOTED_WITH_COLON.sub(lambda line: f"{line[1]}: {json.dumps(line[2], ensure_ascii=False)}", block[1])
    for version in (block[1], quoted):
        with suppress(yaml.YAMLError, RecursionError):
            fields = yaml.load(version, yaml.BaseLoader)  # This loader makes nothing but texts, lists and maps.
            if isinstance(fields, dict):
                return fields
    raise BrokenSkillError("what stands between its lines of --- is not YAML. Put the description in quotes")


def _files_in(folder: Path) -> Iterator[Path]:
    size = 0
    for number, file in enumerate(_walk(folder), 1):
        size += file.stat().st_size
        if number > _MAX_FILES or size > _MAX_BYTES:
            raise BrokenSkillError(f"its folder holds more than {_MAX_FILES:,} files or {_MAX_BYTES // 10**6} MB")
        yield file


def _walk(folder: Path) -> Iterator[Path]:
    """A link that leads out of the folder is left out, since it might lead to the bot's own secrets."""
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if name not in _LEFT_OUT)
        files = [Path(parent, name) for name in sorted(names)]
        yield from (file for file in files if file.is_file() and file.resolve().is_relative_to(folder.resolve()))
