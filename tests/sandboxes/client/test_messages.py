"""The messages between the bot and the host, and the results that are stored in the same form."""

import pytest

from sandboxes.remote import handlers, messages, operations, wire


def test_every_operation_has_a_handler_and_a_name_of_its_own():
    names = [value.name for value in vars(operations).values() if isinstance(value, operations.Operation)]
    assert sorted(names) == sorted(handlers.HANDLERS)


@pytest.mark.parametrize(
    "message",
    [
        messages.ChangeFileRequest("thread", "task", "action", "name\udcff", old=None, new=bytes(range(256))),
        messages.ChangeFileRequest("thread", "task", "action", "name", old=b"\n", new=b""),
        messages.ShellContext("/", {"a.sh": messages.File("text", "ls\n")}, {"A": ""}, ["A"], None, {}, {}, {}, "1"),
        messages.FilesAtRiskReply([None, "/file"]),
        messages.KeysReply("closed"),
    ],
    ids=lambda message: type(message).__name__,
)
def test_a_message_arrives_as_it_was_sent(message):
    line = wire.to_line(message).encode()
    assert line.count(b"\n") == 1
    assert repr(wire.from_line(type(message), line)) == repr(message)


@pytest.mark.parametrize(
    ("stored", "result"),
    [
        (
            {"ending": "exited", "status": 0, "head": "hi\n", "pipelines": []},
            messages.CommandResult("exited", status=0, head="hi\n", pipelines=[]),
        ),
        (
            {
                "ending": "timed_out",
                "survivors": ["sleep 9"],
                "head": "first\n",
                "cut": {"tail": "last\n", "lines": 7, "size": 70, "path": None, "saved_whole": False},
                "stays_in": "/root",
                "pipelines": [{"started": ["false", "cat"], "codes": [1, 0], "is_repeat": False}],
            },
            messages.CommandResult(
                "timed_out",
                survivors=["sleep 9"],
                head="first\n",
                cut=messages.TruncatedOutput(tail="last\n", lines=7, size=70, path=None, saved_whole=False),
                stays_in="/root",
                pipelines=[messages.Pipeline(["false", "cat"], [1, 0], is_repeat=False)],
            ),
        ),
        ({"ok": False, "status": "stopped"}, messages.FileChange(ok=False, status="stopped")),
        ({"ok": True, "status": "changed", "diff": "+a"}, messages.FileChange(ok=True, status="changed", diff="+a")),
    ],
)
def test_results_are_stored_as_earlier_releases_stored_them(stored, result):
    assert repr(wire.decode(type(result), stored)) == repr(result)
    assert wire.encode(result) == stored


@pytest.mark.parametrize(
    "line", [b"Welcome!", b"[]", b"{}", b'{"id": "1"}', b'{"id": 1, "surprise": 2}', b'{"id": 1, "incidents": [null]}']
)
def test_a_garbled_line_is_refused(line):
    with pytest.raises(ValueError, match=r"malformed Answer|Expecting value"):
        wire.from_line(wire.Answer, line)
