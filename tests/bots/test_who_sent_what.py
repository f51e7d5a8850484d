"""The audit trail and the export say who sent what in, and what went out."""

import json

from tests.fakes.model import Held, call, done, run

DOCUMENTED = "at channel thread asked_by question tool command class reason approval decided_by ran status"


async def test_a_second_persons_words_and_file_and_a_shared_file_are_listed(serve, slack, model, shellhand):
    await serve()
    model.script(held := Held(run("true")), run("echo 1 > sum.txt"), call("share_file", {"path": "sum.txt"}))
    model.script(done("over"))
    question = await slack.ask("add up")
    await held.asked.wait()
    await slack.say("use\x1b mine", thread=question, user="UBOB", files={"orders.csv": b"1"})
    held.release.set()
    await slack.outcome(question)

    rows = [json.loads(line) for line in (await shellhand("log", "--json")).stdout.splitlines()]
    bob = {"id": "UBOB", "name": "bob"}
    assert all(row.keys() >= set(DOCUMENTED.split()) and row["question"] == "add up" for row in rows)
    assert [(row["kind"], row["sent_by"], row["text"], row["file"], row["command"]) for row in rows] == [
        ("message", bob, "use\x1b mine", None, ""),
        ("file_in", bob, None, "orders.csv", ""),
        ("command", None, None, None, "echo 1 > sum.txt"),
        ("file_out", None, None, "sum.txt", "sum.txt"),
    ]
    shown = (await shellhand("log")).stdout
    assert "in     bob (UBOB) wrote: use⟨U+001B⟩ mine\n" in shown
    assert "in     bob (UBOB) sent orders.csv  [saved as /root/uploads/" in shown
    assert "out    sum.txt  [shared, 2 bytes]" in shown
