import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from core.models.react import read_react
from core.tools import SPECS
from tests.fakes.model import Says, error


@pytest.mark.parametrize(
    ("text", "name", "arguments"),
    [
        ("Thought: look\nAction: run\nInput: ps aux", "run", {"command": "ps aux"}),
        ("Action: shell: ps aux", "run", {"command": "ps aux"}),
        ("action: Shell(ps aux)", "run", {"command": "ps aux"}),
        (
            "Action: shell: [ -e x ] && (ls)\nObservation: made up\nFinal answer: no",
            "run",
            {"command": "[ -e x ] && (ls)"},
        ),
        ("**Action:** `run`\n**Action Input:** `ls *`", "run", {"command": "ls *"}),
        ('Action 1: I will use the shell to look.\nInput: "ls"', "run", {"command": "ls"}),
        ('Action: run\nInput: "$a" "$b"', "run", {"command": '"$a" "$b"'}),
        ("Action: run\nInput: { ls; pwd; }", "run", {"command": "{ ls; pwd; }"}),
        ("Action: run\nInput: ls\npwd\n\nThought: next\nAction: run\nInput: rm x", "run", {"command": "ls\npwd"}),
        (
            "Action: run\nInput:\n```sh\ncat <<E\nAction: x\nE\n```\nThat lists.",
            "run",
            {"command": "cat <<E\nAction: x\nE"},
        ),
        ("Action: run\n```bash\nls\n```", "run", {"command": "ls"}),
        ("```\nAction: run\nInput: ls\n```", "run", {"command": "ls"}),
        ("<think>Action: no</think>\nAction: googleSearch: node 24", "search", {"query": "node 24"}),
        ("Action: runCode\nInput: ```python\nprint(1)\n```", "run_code", {"code": "print(1)", "language": "python"}),
        ('Action: keys\nInput: {"keys": "q", "wait": 1} and so on', "keys", {"keys": "q", "wait": 1}),
        (
            'Action: write_file\nInput: ```json\n{"path": "a", "content": "b\nc"}\n```',
            "write_file",
            {"path": "a", "content": "b\nc"},
        ),
        (
            "Action: run\nInput: cat <<E\naction: x\n  input: y\n# Action: z\nE",
            "run",
            {"command": "cat <<E\naction: x\n  input: y\n# Action: z\nE"},
        ),
        ("Action: shell: ps aux\nInput: none", "run", {"command": "ps aux"}),
        ('Action: run(command="ls")', "run", {"command": "ls"}),
        ("Action: run\nInput: grep '</think>' log", "run", {"command": "grep '</think>' log"}),
        ("Action: search the logs with run\nInput: ls", "search the logs with run", {}),
        ("Thought: easy\nAnswer: 42", "done", {"answer": "42"}),
        ("Final answer: 42\n\nQuestion: And now?", "done", {"answer": "42"}),
        ("Action: keys\nInput:", "keys", {"keys": ""}),
        ("Action: teleport\nInput: home", "teleport", {}),
        ("Thought: easy\nAction: None\nFinal Answer: 42\nInput: more", "done", {"answer": "42\nInput: more"}),
        ("Action: Final Answer\nInput: 42", "done", {"answer": "42"}),
        ("Action: Final Answer: 42", "done", {"answer": "42"}),
    ],
)
def test_what_models_really_write(text, name, arguments):
    [call] = read_react(text, SPECS).calls
    assert (call.name, json.loads(call.arguments)) == (name, arguments)


@pytest.mark.parametrize(
    ("text", "answer"),
    [("It is 42.", "It is 42."), ("Thought: hmm", ""), ("Observation: made up\nFinal answer: 42", "")],
)
def test_only_plain_words_are_an_answer_without_the_label(text, answer):
    assert (read_react(text, SPECS).text, read_react(text, SPECS).calls) == (answer, ())


@given(st.lists(st.sampled_from(["Action:", "Input:", "Final answer:", "run", "\n", "```", '{"', " ", "(", "**", "x"])))
def test_no_reply_breaks_the_reader(pieces):
    assert len(read_react("".join(pieces), SPECS).calls) <= 1


async def test_a_made_up_observation_is_dropped_and_a_wrong_action_is_answered(converse, model, variables):
    variables["SHELLHAND_MODEL_API"] = "text"
    replies = ["Action: fly: away", "Thought: Sums.\nAction: shell: echo $((6 * 7))\nObservation: 41\nFinal answer: 41"]
    model.script(error(400, "Unsupported parameter: 'stop'"), *(Says(text=text) for text in replies))
    model.script(Says(text="Final answer: 42"))
    assert (await (await converse())("multiply")).text == "42"
    system, question, _, wrong, action, result = (item["content"] for item in model.requests[-1].items)
    assert ("- edit_file(path, old, new)" in system, question.startswith("Question: ")) == (True, True)
    assert "The tools are: run, keys" in wrong
    assert (action, result) == ("Thought: Sums.\nAction: run\nInput: echo $((6 * 7))", "Observation: 42\n[exit 0]")
    assert not {"tools", "stop"} & set(model.requests[-1].body)
