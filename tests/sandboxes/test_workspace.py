"""Each kind of sandbox takes a piped program and the team's skills."""


async def test_a_piped_program_answers_and_dies_with_its_children_at_the_close(any_sandbox, open_sandbox):
    hands = open_sandbox(any_sandbox)
    pipe = await hands.sandbox.workspace.open_pipe("sleep 86399 & echo bye >&2; cat; sleep 86399")
    pipe.write(b"hello\n")
    heard = b""
    while not heard.endswith(b"\nhello\n"):
        chunk = await pipe.read()
        assert chunk, await pipe.close()
        heard += chunk
    assert (await pipe.close()).endswith("bye\n")
    assert (await hands.run("while pgrep -f '^sleep 86399'; do sleep 0.05; done")).ok


async def test_a_skills_script_can_be_run(any_sandbox, open_sandbox, tmp_path):
    script = tmp_path / "check.sh"
    script.write_text("#!/bin/sh\necho checked")
    script.chmod(0o755)
    hands = open_sandbox(any_sandbox)
    folder = await hands.sandbox.workspace.copy_skills({"a/check.sh": script})
    assert await hands.output(f"{folder}/a/check.sh") == "checked\n"
