"""What people approve is what runs, and they can see what it is."""

import pytest

from tests.fakes.model import done, keys, run

YES = "white_check_mark"
REPOSITORY = (
    "git init -qb main ~/shop; cd ~/shop; git remote add origin /srv/shop.git;"
    "git config user.name a; git config user.email a; git commit -qm a --allow-empty"
)


@pytest.mark.real_sandbox
async def test_a_card_names_the_folder_the_repository_and_the_variables(serve, chat, model, variables):
    variables |= {"DEPLOY_ENV": "production", "DB_PASSWORD": "walrus"}
    await serve('env = ["DEPLOY_ENV", "DB_PASSWORD"]')
    command = 'd=x; rm -rf ./* $d "$TARGET" $DEPLOY_ENV $UNSET/ $DB_PASSWORD'
    model.script(run(f"{REPOSITORY}; export TARGET=~/old OTHER=1"), run(command))
    card = await chat.card(await chat.ask("clean up"))
    assert card.shown.split("\n")[4:-1][:6] == [
        "Folder: /root/shop",
        "Repository: /root/shop, on branch main",
        "Variable: DB_PASSWORD=[secret]",
        "Variable: DEPLOY_ENV=production",
        "Variable: TARGET=/root/old",
        "Variable: UNSET is not set",
    ]
    assert "OTHER" not in card.shown


@pytest.mark.real_sandbox
async def test_a_card_names_where_a_push_goes(serve, slack, model):
    await serve()
    model.script(run(f"{REPOSITORY}; cd"), run("git -C shop push"))
    card = await slack.card(await slack.ask("push"))
    assert "Folder: /root\nRepository: /root/shop, on branch main; origin is /srv/shop.git\n" in card.shown


@pytest.mark.real_sandbox
async def test_a_typed_lines_card_has_the_terminals_own_variables(serve, slack, model):
    await serve()
    model.script(keys(r"target=/tmp/old\nrm -rf $target\n"), done("over"))
    card = await slack.card(question := await slack.ask("clean up"))
    assert "Variable: target=/tmp/old" in card.shown
    await slack.react(card, YES)
    await slack.outcome(question)
    assert "at the prompt" in model.requests[-1].results[0]


@pytest.mark.real_sandbox
async def test_facts_that_are_too_long_for_a_card_go_before_it(serve, chat, model):
    await serve()
    model.script(run(f"export A={'a' * 700} B=last"), run("rm -rf $A $B"))
    await chat.card(question := await chat.ask("clean up"))
    [(_, data)] = await chat.files(question)
    assert data.endswith(b"Variable: B=last")


# Each pair is a command on a card, and what someone does before it is approved.
MEDDLINGS = [
    ('rm -rf "$TARGET"', "export TARGET=~/orders"),
    ("bash ~/tidy.sh", "export TARGET=~/orders"),
    ("python3 -c 'import os, shutil; shutil.rmtree(os.environ[\"TARGET\"])'", "export TARGET=~/orders"),
    ("dropdb shop", "export PGHOST=production"),
    ("rm -rf ./*", "cd ~/orders"),
    ("rm -rf ~/current/", "ln -sfn orders ~/current"),
    ("git push", "git checkout -qb other"),
    ("git push", "git remote set-url origin /srv/other.git"),
    ("git push", "git commit -qm b --allow-empty"),
    ("git push origin next", "git branch next"),
    ("rm -rf ~/old", "export HOME=/root/orders"),
]


@pytest.mark.slow
@pytest.mark.real_sandbox
async def test_an_approval_covers_all_that_decides_what_happens(serve, slack, model):
    async def has_run(command, meddling):
        model.script(run("cd ~/shop; export TARGET=~/old"), run(command), done("over"))
        card = await slack.card(question := await slack.ask("clean up"))
        assert await slack.outcome(await slack.say(f"!run {meddling}", thread=question)) == YES
        await slack.react(card, YES)
        await slack.outcome(question)
        return "changed since it was approved" not in model.requests[-1].results[1]

    slack.burst = 1000
    await serve("messages_per_minute = 1000")
    prepare = f"mkdir old orders; ln -s old current; echo 'rm -rf $TARGET' > tidy.sh; {REPOSITORY}"
    await slack.outcome(await slack.say(f"!run {prepare}"))
    for command, meddling in MEDDLINGS:
        assert not await has_run(command, meddling), (command, meddling)
    assert await has_run('rm -rf "$TARGET"', "export OTHER=1; git commit -qm b --allow-empty")
    await slack.reply(await slack.say("!run ls"), "\ncurrent\norders\nshop\ntidy.sh\n")


async def test_a_card_that_expired_can_be_asked_for_again(serve, slack, model):
    await serve("approval_timeout = 0.1")
    model.script(run("rm -rf old"), run("rm -rf old"), done("over"))
    await slack.outcome(question := await slack.ask("clean up"))
    assert sum("expired" in reply.shown for reply in slack.replies(question)) == 2
    assert "denied already" not in model.requests[-1].text
