"""Files and folders that leave real sandboxes, through chat and through `shellhand sandboxes export`."""

import io
import tarfile
import zipfile

import pytest

from tests.fakes.model import call, done, run

TOKEN = f"ghp_{'a1' * 18}"


@pytest.fixture(params=["slack", "discord"])
def chat(request):
    return request.getfixturevalue(request.param)


def unzipped(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


async def get(chat, path):
    """Returns the files that `!get` uploads, and all that it says."""
    await chat.outcome(message := await chat.say(f"!get {path}"))
    replies = chat.replies(message)
    return [reply.file for reply in replies if reply.file], "\n".join(reply.shown for reply in replies)


async def test_a_folder_comes_as_a_masked_zip_without_credentials(serve, slack, shellhand, any_sandbox):
    await serve(f'ask = "never"\n{any_sandbox}')
    make = "mkdir -p 'my out'/{sub,.git}; cd 'my out'; echo a > a; ln a sub/same; ln -s /etc/passwd link; echo k > .env"
    await slack.outcome(await slack.say(f"!run {make}; echo x > .git/config; echo {TOKEN[:4]}''{TOKEN[4:]} > sub/log"))
    [(name, data)], said = await get(slack, "“~/my out/”")
    assert name == "my out.zip"
    assert unzipped(data) == {"my out/a": b"a\n", "my out/sub/same": b"a\n", "my out/sub/log": b"[secret]\n"}
    assert "masked in my out/sub/log" in said
    assert ".env, .git, link" in said
    assert "my out/" in (await shellhand("log")).stdout


async def test_the_agent_shares_a_folder(serve, chat, model):
    await serve()
    model.script(
        run("mkdir out; echo a > out/a; touch -d 1970-01-02 out/a"), call("share_file", {"path": "out"}), done(".")
    )
    await chat.outcome(question := await chat.ask("go"))
    [(name, data)] = [reply.file for reply in chat.replies(question) if reply.file]
    assert (name, unzipped(data)) == ("out.zip", {"out/a": b"a\n"})


async def test_a_file_past_the_platforms_limit_is_zipped_if_that_is_enough(serve, chat, model):
    await serve()
    make = "seq 1500000 > rows.csv; head -c 11000000 /dev/urandom > noise"
    model.script(run(make), call("share_file", {"path": "rows.csv"}), call("share_file", {"path": "noise"}), done("."))
    await chat.outcome(question := await chat.ask("go"))
    files = dict(reply.file for reply in chat.replies(question) if reply.file)
    rows = "".join(f"{number}\n" for number in range(1, 1500001)).encode()
    if "rows.csv" in files:
        assert (type(chat).__name__, files["rows.csv"] == rows, len(files["noise"])) == ("FakeSlack", True, 11000000)
    else:
        assert (list(files), unzipped(files["rows.csv.zip"]) == {"rows.csv": rows}) == (["rows.csv.zip"], True)
        assert "even as a zip, and the limit here is 10 MB" in model.requests[-1].results[-1]
        assert "shellhand sandboxes export discord:" in model.requests[-1].results[-1]


async def test_get_passes_the_gate_and_names_what_is_missing(serve, chat):
    await serve()
    files, said = await get(chat, "nothing")
    assert (files, "there is no" in said) == ([], True)
    assert "holds credentials" in (await chat.card(await chat.say("!get .env"))).shown


async def test_get_starts_from_the_threads_folder_and_keeps_shellhands_own_state(serve, slack):
    await serve()
    await slack.outcome(first := await slack.say("!run echo home > a; mkdir sub; cd sub; echo sub > a"))
    await slack.outcome(await slack.say("!get a", thread=first))
    assert [reply.file for reply in slack.replies(first) if reply.file] == [("a", b"sub\n")]
    files, said = await get(slack, "~/.local/state/shellhand")
    assert (files, "shellhand's own state" in said) == ([], True)


async def test_what_cannot_be_read_is_named_and_the_rest_is_shared(serve, slack, on_ssh):
    await serve(f'ask = "never"\n{on_ssh}')
    make = "mkdir -p mixed/closed; cd mixed; echo a > a; touch b closed/c; mkfifo pipe; chmod 0 b; chmod 644 closed"
    await slack.outcome(await slack.say(f"!run {make}"))
    [(_, data)], said = await get(slack, "mixed")
    await slack.outcome(await slack.say("!run chmod -R u+rwx mixed; rm -r mixed"))
    assert unzipped(data) == {"mixed/a": b"a\n"}
    assert "could not be read whole: closed/c, b" in said


async def test_the_console_saves_what_it_gets(shellhand, tmp_path):
    await shellhand("ask", "!run echo hello > output.txt")
    said = await shellhand("ask", "!get output.txt")
    path = (said.stdout + said.stderr).split("Saved as ")[1].split()[0]
    assert (tmp_path / path).read_text() == "hello\n"


async def test_files_move_between_kinds_of_sandbox(open_sandbox, any_sandbox, shellhand, tmp_path):
    (tmp_path / "shellhand.toml").write_text(f'[channels."console:one"]\n{any_sandbox}')
    one, two = open_sandbox(any_sandbox, "console:one"), open_sandbox("", "console:two")
    await one.output("mkdir -p w/empty; echo 'echo ran' > w/é; chmod +x w/é; ln -s é w/link; echo new > w/notes")
    await two.output("mkdir w; echo old > w/notes")
    assert (await shellhand("sandboxes", "export", "one", "one.tgz")).status == 0
    assert (tmp_path / "one.tgz").stat().st_mode & 0o777 == 0o600
    with tarfile.open(tmp_path / "one.tgz") as tar:
        assert not [name for name in tar.getnames() if "state/shellhand" in name or "authorized_keys" in name]
    refused = await shellhand("sandboxes", "import", "two", "one.tgz")
    assert (refused.status, "w/notes" in refused.stderr) == (2, True)
    assert await two.output("ls w; cat w/notes") == "notes\nold\n"
    assert (await shellhand("sandboxes", "import", "two", "one.tgz", "--yes")).status == 0
    assert await two.output("cat w/notes; sh -c w/link; ls -d w/empty") == "new\nran\nw/empty\n"
    await one.output("rm -r w")
    assert "of which 0 replaced others" in (await shellhand("sandboxes", "import", "one", "one.tgz")).stderr
    assert await one.output("cat w/notes; ls ~/.local/state/shellhand/archives") == "new\n"


def write_archive(path, *members):
    """A member is a file's name, or a link's name and its target."""
    with tarfile.open(path, "w:gz") as tar:
        for member in members:
            info = tarfile.TarInfo(member if isinstance(member, str) else member[0])
            if not isinstance(member, str):
                info.type, info.linkname = tarfile.SYMTYPE, member[1]
            tar.addfile(info)


async def test_an_import_writes_only_in_the_home_folder(open_sandbox, shellhand, tmp_path):
    sandbox = open_sandbox("", "console:main")
    await sandbox.output("mkdir /tmp/outside; ln -s /tmp/outside old")
    write_archive(tmp_path / "up.tgz", "fine", "../tmp/outside/a")
    write_archive(tmp_path / "links.tgz", ("new", "/tmp/outside"), "new/a", "old/b", ".ssh/authorized_keys")
    (tmp_path / "cut.tgz").write_bytes((tmp_path / "links.tgz").read_bytes()[:-9])
    for file, cause in [("up.tgz", "outside the home"), ("cut.tgz", "not a whole tar"), ("no.tgz", "can't be read")]:
        refused = await shellhand("sandboxes", "import", "main", file, "--yes")
        assert (refused.status, cause in refused.stderr) == (2, True)
    assert (await shellhand("sandboxes", "import", "main", "links.tgz", "--yes")).status == 0
    found = await sandbox.output("ls -A /tmp/outside; ls -d fine new/a old/b .ssh/authorized_keys 2>/dev/null; true")
    assert found == "new/a\nold/b\n"
    await sandbox.output("rm -rf .ssh; ln -s /tmp/outside .ssh")
    write_archive(tmp_path / "ssh.tgz", ".ssh/config")
    assert "which the host needs" in (await shellhand("sandboxes", "import", "main", "ssh.tgz", "--yes")).stderr
