import pytest

from core.workspace.skills import BrokenSkillError, parse_skill, read_team_skills

CLEAN = "---\nname: deploy\ndescription: Use when: it is Friday\n---\nSteps."


@pytest.mark.parametrize(
    "data",
    [
        CLEAN.encode(),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        b'---\nname: deploy # note: old\ndescription: "Use when: it is Friday"\n---',
        CLEAN.replace("name: deploy\n", "").encode(),
        CLEAN.replace("Use when: it is Friday", '"Use when: it is Friday"').encode(),
        CLEAN.replace("Use when: it is", ">\n  Use when: it is\n ").encode(),
    ],
)
def test_a_skill_as_people_save_it(tmp_path, data):
    (tmp_path / "deploy").mkdir()
    (tmp_path / "deploy/SKILL.md").write_bytes(data)
    assert [skill.line for skill in read_team_skills([tmp_path]).skills] == [
        "deploy (deploy/SKILL.md): Use when: it is Friday"
    ]


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("# Deploy", "should begin with"),
        ("---\nname: a\n---", "no description"),
        ("---\ndescription: [a\n---", "not YAML"),
        ("---\nname: [a]\ndescription: b\n---", "its name"),
    ],
)
def test_a_broken_skill_says_why(text, problem):
    with pytest.raises(BrokenSkillError, match=problem):
        parse_skill(text, "a/SKILL.md")


def test_a_skill_for_people_alone_is_hidden():
    assert parse_skill("---\ndescription: a\ndisable-model-invocation: true\n---", "a/SKILL.md") is None


def test_a_link_out_of_a_skill_is_not_copied(tmp_path):
    (tmp_path / "deploy").mkdir()
    (tmp_path / "deploy/SKILL.md").write_text(CLEAN)
    (tmp_path / ".env").write_text("KEY=1")
    (tmp_path / "deploy/env").symlink_to("../.env")
    assert list(read_team_skills([tmp_path]).files) == ["deploy/SKILL.md"]


def test_a_skill_that_was_pasted_with_no_break_spaces_loads():
    text = "---\nname: deploy\ndescription: Use this to deploy\n---\n"
    assert parse_skill(text.replace(" ", "\u00a0"), "deploy/SKILL.md") == parse_skill(text, "deploy/SKILL.md")
