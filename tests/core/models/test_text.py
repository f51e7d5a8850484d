import json
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from core.models.react import read_react
from core.tools.registry import AGENT_TOOLSET
from tests.fakes.model import Says, done

HOLD_LABELS = [
    "cat > a.yml <<'E'\nname: x\nAction: deploy\nObservation: y\nInput: z\nE\nls",
    "cat > README <<E\n```sh\nmake\n```\nQuestion: why?\nE",
    "git commit -m 'Fix it\n\nAction: deploy'",
    'git commit -m "$(cat <<\'E\'\nFix the 5" bug\nAction: deploy\nE\n)"',
    """echo "$(grep -c "don't" f)" """.strip(),
]
ANSWERS = [
    "A quiz:\nQuestion: Why?\nAnswer: So.\nQuestion: When?",
    "The incident:\nObservation: The disk was full.\nAction: We emptied it.",
    "Its reasoning ends with this tag:\n</think>\nThen comes the answer.",
]
TAGS = "The log has <think>a</think> in it."
PROGRAMS = ["remove(a)\nobservation: dict = {}\nsave(a)", "s.strip('`')", "remove(a)\n# Strip ``` fences.\nsave(a)"]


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
        *((f"Action: run\nInput: {text}\nObservation: made up", "run", {"command": text}) for text in HOLD_LABELS),
        *((f"Action: shell: {text}", "run", {"command": text}) for text in HOLD_LABELS),
        *((f"Action: run\nInput: ```sh\n{text}\n```\nDone.", "run", {"command": text}) for text in HOLD_LABELS),
        (
            "Action: run\nInput: echo $((1 << 2)) # it's four\nThought: it's so",
            "run",
            {"command": "echo $((1 << 2)) # it's four"},
        ),
        ("Action: run\nInput: touch x\nObservation: no\n</think>\n\nFinal answer: No.", "done", {"answer": "No."}),
        ("Thought: <thinking>\nAction: run\nInput: touch x\n</thinking>\nFinal answer: No.", "done", {"answer": "No."}),
        ("Action: run\nInput: grep '<think>' log", "run", {"command": "grep '<think>' log"}),
        ("Thought: It has a <reasoning> element.\nAction: run\nInput: ls", "run", {"command": "ls"}),
        (f"Action: run_code\nInput: {PROGRAMS[0]}\nObservation: made up", "run_code", {"code": PROGRAMS[0]}),
        *((f"Action: run_code\nInput: ```\n{code}\n```", "run_code", {"code": code}) for code in PROGRAMS),
        ("Action: shell: ps aux\nInput: none", "run", {"command": "ps aux"}),
        ('Action: run(command="ls")', "run", {"command": "ls"}),
        ("Action: run\nInput: grep '</think>' log", "run", {"command": "grep '</think>' log"}),
        ("Action: search the logs with run\nInput: ls", "search the logs with run", {}),
        ("Thought: easy\nAnswer: 42", "done", {"answer": "42"}),
        ("Final answer: 42\n\nQuestion: And now?\nThought: Hm.\nAction: run\nInput: ls", "done", {"answer": "42"}),
        *((f"Thought: So.\nFinal answer: {text}", "done", {"answer": text}) for text in ANSWERS),
        *((f"Action: done\nInput: {text}", "done", {"answer": text}) for text in ANSWERS[:2]),
        ("Final answer: 41?\n</think>\nNo.\nFinal answer: 42", "done", {"answer": "42"}),
        ("Action: keys\nInput:", "keys", {"keys": ""}),
        ("Action: teleport\nInput: home", "teleport", {}),
        ("Thought: easy\nAction: None\nFinal Answer: 42\nInput: more", "done", {"answer": "42\nInput: more"}),
        ("Action: Final Answer\nInput: 42", "done", {"answer": "42"}),
        ("Action: Final Answer: 42", "done", {"answer": "42"}),
    ],
)
def test_what_models_really_write(text, name, arguments):
    [call] = read_react(text, AGENT_TOOLSET.specs).calls
    assert (call.name, json.loads(call.arguments)) == (name, arguments)


@pytest.mark.parametrize(
    ("text", "answer"),
    [("It is 42.", "It is 42."), ("Thought: hmm", ""), ("Observation: made up\nFinal answer: 42", "")],
)
def test_only_plain_words_are_an_answer_without_the_label(text, answer):
    assert (read_react(text, AGENT_TOOLSET.specs).text, read_react(text, AGENT_TOOLSET.specs).calls) == (answer, ())


@pytest.mark.parametrize(
    ("text", "is_cut_off"),
    [
        ("<think>I could try:\nAction: run\nInput: touch ~/x", False),
        ("<think>The answer may be 42", False),
        ("<think>a</think>\n<think>Final answer: 42", False),
        ("Action: run\nInput: cat > a <<E\none\nAction: deploy", False),
        ("Action: run\nInput: ```sh\nrm -rf /tmp/a", False),
        ("Action: run\nInput: rm -rf /tmp/a \\", False),
        ("Thought: The last Observation: was long.\nAction: run\nInput: rm -rf /tmp", True),
        ("Thought: See Observation: above.\nFinal answer: It is", True),
        ("Action: run\nInput: ```sh\nrm -rf a # ``` \nmkdir", True),
        ("<|channel|>analysis<|message|>\nAction: run\nInput: touch x", False),
    ],
)
def test_nothing_comes_of_a_reply_that_broke_off(text, is_cut_off):
    reply = read_react(text, AGENT_TOOLSET.specs, is_cut_off=is_cut_off)
    assert (reply.cut_off, reply.calls, reply.text) == (True, (), "")


@pytest.mark.parametrize(
    ("opening", "closing"),
    [
        ("", "</think>"),
        ("", "</think>\n\n"),
        ("<seed:think>", "</seed:think>"),
        ("◁think▷", "◁/think▷"),
        ("<|channel|>analysis<|message|>", "<|end|><|channel|>final<|message|>"),
    ],
)
def test_reasoning_ends_at_its_mark_wherever_that_stands(opening, closing):
    reply = read_react(
        f"{opening}Try:\nAction: run\nInput: touch x\nNo, I shouldn't.{closing}I will not.", AGENT_TOOLSET.specs
    )
    assert (reply.calls, reply.text) == ((), "I will not.")


@pytest.mark.parametrize(
    ("said", "answer"),
    [("<think>It may be 41.</think>\n\n42", "42"), ("<think>It may be 41", "again"), (TAGS, TAGS)],
)
async def test_reasoning_is_no_answer_with_tool_calling_either(converse, fake_sandbox, model, variables, said, answer):
    variables["SHELLHAND_MODEL_API"] = "chat"
    model.script(Says(text=said), done("again"))
    assert (await (await converse())("go")).text == answer


def test_the_reader_goes_by_what_a_tool_declares_and_not_by_its_name():
    renamed = [replace(spec, name=f"my_{spec.name}") for spec in AGENT_TOOLSET.specs]
    [action] = read_react(f"Action: bash\nInput: {HOLD_LABELS[0]}", renamed).calls
    [answer] = read_react("Final answer: 42", renamed).calls
    assert (action.name, json.loads(action.arguments)) == ("my_run", {"command": HOLD_LABELS[0]})
    assert (answer.name, json.loads(answer.arguments)) == ("my_done", {"answer": "42"})
    assert read_react("Final answer: 42", []).text == "42"


def test_an_action_is_whole_if_the_reply_broke_off_after_it():
    [call] = read_react("Action: run\nInput: ls\nObservation: a b c", AGENT_TOOLSET.specs, is_cut_off=True).calls
    assert json.loads(call.arguments) == {"command": "ls"}


async def test_no_stop_sequence_cuts_an_answer_after_a_made_up_result(converse, fake_sandbox, model, variables):
    def up_to_its_stop(text):
        return lambda seen: Says(text=text.partition(seen.body.get("stop", ["\0"])[0])[0])

    variables["SHELLHAND_MODEL_API"] = "text"
    replies = ["Action: run\nInput: true\nObservation: made up", f"Final answer: {ANSWERS[1]}"]
    model.script(*map(up_to_its_stop, replies))
    assert (await (await converse())("go")).text == ANSWERS[1]


async def test_half_a_surrogate_pair_is_replaced(converse, fake_sandbox, model, variables):
    variables["SHELLHAND_MODEL_API"] = "text"
    replies = ['Action: run\nInput: {"command": "echo \\ud83d"}', "Final answer: \ud83d", "Final answer: again"]
    model.script(*(Says(text=text) for text in replies))
    say = await converse()
    assert [(await say(text)).text for text in ("go", "more")] == ["\ufffd", "again"]


@given(st.lists(st.sampled_from(["Action:", "Input:", "Final answer:", "run", "\n", "```", '{"', " ", "(", "**", "x"])))
def test_no_reply_breaks_the_reader(pieces):
    assert len(read_react("".join(pieces), AGENT_TOOLSET.specs).calls) <= 1


async def test_a_made_up_observation_is_dropped_and_a_wrong_action_is_answered(
    converse, fake_sandbox, model, variables
):
    variables["SHELLHAND_MODEL_API"] = "text"
    replies = ["Action: fly: away", "Thought: Sums.\nAction: shell: echo $((6 * 7))\nObservation: 41\nFinal answer: 41"]
    model.script(*(Says(text=text) for text in replies))
    model.script(Says(text="Final answer: 42"))
    assert (await (await converse())("multiply")).text == "42"
    system, question, _, wrong, action, result = (item["content"] for item in model.requests[-1].items)
    assert ("- edit_file(path, old, new)" in system, "]\n\nQuestion: " in question) == (True, True)
    assert "The tools are: run, keys" in wrong
    assert (action, result) == ("Thought: Sums.\nAction: run\nInput: echo $((6 * 7))", "Observation: 42\n[exit 0]")
    assert not {"tools", "stop"} & set(model.requests[-1].body)
