import json


async def test_risk_prints_the_class_then_the_reason(shellhand):
    program = await shellhand("risk", "sudo", "rm", "-rf", "a b")
    assert (program.status, program.stdout) == (0, "risky\nrm deletes a folder and all that is in it\n")
    assert (await shellhand("risk")).status == 2


async def test_each_line_gets_one_answer_even_a_broken_one(shellhand):
    lines = b'\xef\xbb\xbf{"command": "ls", "label": 1}\r\n\n{"command": 3}\nnot json\n{"command": "touch \\ud800"}'
    program = await shellhand("risk", "--jsonl", stdin=lines)
    answers = [json.loads(line) for line in program.stdout.splitlines()]
    assert [answer["class"] for answer in answers] == ["read", "risky", "risky", "write"]
    assert (program.status, "line 4" in program.stderr) == (2, True)
