"""No step destroys someone's work unasked."""

import pytest

from tests.fakes.model import call, done, keys, run
from tests.support import Sleep, until

YES, NO = "white_check_mark", "x"
CONFIG = "url = postgres://shop:walrus@db\nport = 1\n"
MAKE_CONFIG = run(r"printf 'url = postgres://shop:%s@db\nport = 1\n' wal''rus > app.conf; cat app.conf")
AS_SEEN = "url = postgres://shop:[secret]@db\nport = 2\n"
THEIRS = (
    "!run mkdir -p var/old done;"
    "for f in orders.db var/orders.db var/old/a.csv done/report.txt; do echo rows > $f; done;"
    "ln -s orders.db link; touch empty; git init -q repo; cd repo; echo a | tee clean dirty;"
    "git add .; git -c user.name=a -c user.email=a commit -qm a; echo b | tee -a dirty new"
)

pytestmark = pytest.mark.real_sandbox


def write(path, content):
    return call("write_file", {"path": path, "content": content})


def edit(path, old, new):
    return call("edit_file", {"path": path, "old": old, "new": new})


@pytest.fixture
def play(slack, model):
    """Plays these replies as one task, and denies every card. Returns the results, and the cards."""
    slack.burst = 1000

    async def play_them(*replies):
        model.script(*replies, done("over"))
        question = await slack.ask("go")
        cards = []

        def has_ended():
            return question.emoji - {"eyes"}

        def has_a_new_card():
            return sum("Why it asks" in reply.shown for reply in slack.replies(question)) > len(cards)

        while True:
            await until(lambda: has_ended() or has_a_new_card())
            if has_ended():
                break
            cards.append(await slack.card(question, len(cards) + 1))
            await slack.react(cards[-1], NO)
        return model.requests[-1].results, [card.shown for card in cards]

    return play_them


async def test_a_mask_never_takes_a_secrets_place(serve, play):
    await serve()
    attempts = [
        write("app.conf", AS_SEEN),
        run(f"cat > app.conf <<'END'\n{AS_SEEN}END"),
        write("copy.conf", AS_SEEN),
        run("echo 'DB_PASSWORD=[secret]' >> .profile"),
        edit("app.conf", "port = 1", "port = 1\nreplica = postgres://shop:[secret]@spare"),
        call("run_code", {"code": f"open('app.conf', 'w').write({AS_SEEN!r})", "language": "python"}),
        keys(r"cat > app.conf\nurl = postgres://shop:[secret]@db\n\x04"),
        edit("app.conf", "shop:[secret]@db", "shop:[secret]@other"),
    ]
    for attempt in attempts:  # Each gets its own task, or the guard would end the task for repeating itself.
        (_, refusal), _ = await play(MAKE_CONFIG, attempt)
        assert "Edit around" in refusal
    results, _ = await play(edit("app.conf", "port = 1", "port = 2"), run("ls; tr a-z A-Z < app.conf | tr -d :"))
    assert results[-1] == "app.conf\nURL = POSTGRES//SHOPWALRUS@DB\nPORT = 2\n[exit 0]"


async def test_a_file_that_holds_both_that_word_and_a_secret_keeps_its_secret(serve, play):
    await serve()
    both = "test:\n  password: [secret]\nlive:\n  password: {}\n"
    (*_, refusal), _ = await play(write("a.yml", both.format("tiger")), write("a.yml", both.format("[secret]")))
    assert "Edit around" in refusal


async def test_a_file_that_really_holds_that_word_can_be_changed(serve, play):
    await serve()
    results, _ = await play(
        write("notes.ini", "[secret]\nsize = 1\n"),
        MAKE_CONFIG,
        write("notes.ini", "[secret]\nsize = 2\nshown = [secret]\n"),
        edit("notes.ini", "[secret]\nsize = 2", "[secret]\nsize = 3"),
        write("README", "Output shows [secret] in place of a password.\n"),
        run("grep -cF '[secret]' notes.ini README; grep size notes.ini"),
    )
    assert results[-1] == "notes.ini:2\nREADME:1\nsize = 3\n[exit 0]"


@pytest.mark.slow
async def test_on_a_teams_host_a_file_that_was_there_needs_a_card(serve, slack, play, team_host):
    await serve(team_host.toml())
    await slack.outcome(await slack.say(THEIRS))
    attempts = [
        write("orders.db", "x"),
        *map(
            run,
            [
                "echo x > var/orders.db",
                "cp empty orders.db",
                "truncate -s 0 var/old/a.csv",
                "mv empty var/orders.db",
                "rm var/orders.db",
                "echo x > link",
                "echo x > report.txt; cp report.txt done/",
                "cd var && date | tee old/a.csv",
                'echo x > "$TARGET"',
                "for f in var/old/*.csv; do : > $f; done",
                "sed -i d repo/dirty",
                "git -C repo checkout -- dirty",
                "git -C repo restore ../repo",
                "cd repo && git rm -f dirty",
                "mv orders.db gone && rm gone",
                "mv var away && rm away/orders.db",
                "cp {repo/new,orders.db}",
                "uniq empty var/orders.db",
                "tar czf repo/new empty",
                "python3 -c \"path = 'done/report.txt'; open(path, 'w')\"",
            ],
        ),
    ]
    for first in range(0, len(attempts), 3):
        some = attempts[first : first + 3]
        _, cards = await play(run("export TARGET=~/repo/new"), *some)
        assert len(cards) == len(some), (some, cards)
    assert "replaces /home/agent/done/report.txt, which this thread did not make" in cards[-1]
    _, cards = await play(edit("orders.db", "rows", "more rows"), run("rm orders.db"))
    assert len(cards) == 1
    _, cards = await play(run("gzip var/orders.db"), run("rm var/orders.db.gz"))
    assert len(cards) == 1


async def test_a_file_that_appears_while_a_step_only_looks_is_not_the_threads(serve, slack, model, team_host):
    await serve(team_host.toml())
    model.script(run(f"{(sleep := Sleep())} & wait"), run("rm backup.db"))
    question = await slack.ask("wait, and then clean up")
    await sleep.started()
    await slack.outcome(await slack.say("!run echo rows > backup.db"))
    await sleep.end()
    assert "did not make" in (await slack.card(question)).shown


async def test_on_a_teams_host_ordinary_work_needs_none(serve, slack, play, team_host):
    await serve(team_host.toml())
    await slack.outcome(await slack.say(THEIRS))
    results, cards = await play(
        write("mine.txt", "one"),
        write("mine.txt", "two"),
        run("python3 -c \"import sys; open(sys.argv[1], 'w').write('x')\" made.csv"),
        run("echo y > made.csv; sed -i s/y/z/ made.csv; cp made.csv mine.txt; mv made.csv done/"),
        run("rm mine.txt done/made.csv link"),
        write("repo/clean", "b"),
        write("repo/clean", "c"),
        edit("orders.db", "rows", "more rows"),
        run("echo x >> var/orders.db; echo x > empty; cp -n empty orders.db; mv var/old/a.csv var/old/b.csv"),
        run("mkdir project && cd project && echo x > orders.db && date > out-$(date +%F).log && cd"),
        run(
            'date > "$(date +%F).db"; date > "${TMPDIR:-/tmp}/new"; date > "$(pwd)/new"; git -C repo checkout -- clean'
        ),
        run('t=$(mktemp); echo x > "$t"; ls > /dev/null 2>&1; cat orders.db'),
    )
    assert (cards, results[-1]) == ([], "more rows\n[exit 0]")


@pytest.mark.parametrize("removal", ["rmdir ~/scratch", "rmdir ~/scratch; cp /bin/true ~/scratch"])
async def test_what_was_meant_for_a_folder_that_is_gone_does_not_run_at_home(serve, slack, play, removal):
    await serve()
    leave = run(f"rm -f ~/scratch; mkdir -p ~/build ~/dist ~/scratch; cd ~/scratch; {removal}")
    (_, first, second, listed), _ = await play(
        leave, run("rm -rf build") + run("rm -rf dist"), run("pwd; ls -d build dist")
    )
    assert all("Not run" in refusal and "is gone" in refusal for refusal in (first, second))
    assert listed == "/root\nbuild\ndist\n[exit 0]"
    (_, looked, refused), _ = await play(leave, run("pwd") + run("rm -rf build"))
    assert (looked, "Not run" in refused) == ("[/root/scratch is gone, so this ran in /root]\n/root\n[exit 0]", True)
    (_, absolute, relative, again), _ = await play(leave, write("/tmp/a", "a"), write("a", "a"), write("a", "a"))
    assert ("created /tmp/a" in absolute or "no change" in absolute, "Not run" in relative) == (True, True)
    assert "created /root/a" in again


async def test_a_cd_that_a_timeout_undid_is_told(serve, play):
    await serve()
    (result,), _ = await play(run("cd /tmp; sleep 5", timeout=0.3))
    assert "the next command starts in /root" in result


async def test_a_script_is_judged_and_its_approval_covers_its_content(serve, slack, model, play):
    await serve()
    tidy = "import shutil\nshutil.rmtree('data')\n"
    results, cards = await play(write("sum.py", "print(1 + 1)"), run("python3 sum.py"), write("tidy.py", tidy))
    assert (cards, results[1]) == ([], "2\n[exit 0]")

    model.script(run("python3 tidy.py"), done("over"))
    card = await slack.card(question := await slack.ask("tidy up"))
    assert "in tidy.py: shutil.rmtree()" in card.shown
    await slack.outcome(await slack.say("!run sed -i s/data/more/ tidy.py"))
    await slack.react(card, YES)
    await slack.outcome(question)
    assert "changed since it was approved" in model.requests[-1].results[0]
