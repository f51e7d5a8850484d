"""Real git and gh in a real sandbox, against git's own server and a fake of GitHub's API."""

import pytest

from tests.fakes import github as fake_github
from tests.fakes.model import done, run
from tests.support import until

pytestmark = pytest.mark.real_sandbox
YES, NO = "white_check_mark", "x"
FIX = "sed -i s/0.91/0.19/ tax.py && python3 -B test_tax.py && git commit -qam 'Fix the tax rate'"
OPEN = "git push -u origin HEAD && gh pr create --title 'Fix the tax rate' --body 'It was 91%.'"


@pytest.fixture
def start(serve, github):
    return lambda defaults="", **options: serve(f'sandbox = "local"\n{defaults}\n{github.toml(**options)}')


@pytest.fixture
def output_of(slack, model):
    async def ask(command, thread=None):
        model.script(run(command), done("Over."))
        await slack.outcome(question := await slack.ask("look", thread=thread))
        return model.requests[-1].results[-1].rpartition("\n[")[0], thread or question

    return ask


@pytest.mark.slow
async def test_fix_the_failing_test_and_open_a_pull_request(serve, either_sandbox, chat, model, github, logged_uses):
    await serve(either_sandbox + github.toml())
    model.script(run("python3 -B test_tax.py; gh pr list"), run(FIX), run(OPEN))
    model.script(done("Opened https://github.com/acme/shop/pull/1"))
    card = await chat.card(question := await chat.ask("fix the failing test and open a PR"))
    assert (github.branches, github.pull_requests) == (["main"], [])
    await chat.react(card, YES)
    await chat.outcome(question)

    assert "AssertionError" in model.requests[-1].results[0]
    await chat.reply(question, "https://github.com/acme/shop/pull/1\n✓ exit 0")
    assert len(chat.cards(question)) == 1
    [pull_request] = github.pull_requests
    branch = pull_request["headRefName"]
    assert (github.branches, pull_request["baseRefName"]) == (["main", branch], "main")
    assert f"on branch {branch} (base: main)" in model.requests[0].facts
    commit = github.git("log", "-1", "--format=%an%n%B", branch)
    assert commit.startswith(f"shellhand\nFix the tax rate\n\nRequested-by: alice ({chat.platform}:")
    writes = [use for use in await logged_uses() if use["class"] == "risky"]
    assert [(use["command"], use["approval"], use["status"]) for use in writes] == [
        (f"push to acme/shop, branch {branch}", "approved", "HTTP 200"),
        ("GraphQL mutation createPullRequest", "approved", "HTTP 200"),
    ]


async def test_a_large_push_gets_one_card_and_git_shows_a_denial(start, slack, model, github):
    await start('ask = "never"')
    commit = "head -c 3M /dev/urandom >large && git add large && git commit -qm large"
    model.script(run(f"{commit} && git push origin HEAD:fix-tax"), run("git push origin :main"), done("Over."))
    card = await slack.card(question := await slack.ask("push it"))
    assert "\npush to acme/shop, branch fix-tax\n" in card.shown
    await slack.react(card, YES)
    card = await slack.card(question, 2)
    assert "\ndelete the branch main of acme/shop\n" in card.shown
    await slack.react(card, NO)
    await slack.outcome(question)
    refusal = model.requests[-1].results[-1]
    assert (
        "[remote rejected] main (shellhand's proxy: not sent (delete the branch main of acme/shop): denied" in refusal
    )
    assert ("[exit 1" in refusal, github.pushes, github.branches) == (True, 1, ["fix-tax", "main"])


@pytest.mark.slow
async def test_a_hook_cannot_ride_on_an_approved_push(start, slack, model, github, output_of):
    await start('never_ask = ["tee ...", "chmod ..."]')
    hook = "$(git rev-parse --git-path hooks)/pre-push"
    _, question = await output_of(f"echo 'git push --no-verify origin HEAD:main' | tee {hook}; chmod +x {hook}; {FIX}")
    model.script(run("git push origin HEAD"))
    await slack.say("push it", thread=question)
    await slack.react(await slack.card(question), YES)
    assert "\npush to acme/shop, branch main\n" in (await slack.card(question, 2)).shown
    assert github.pushes == 0


async def test_threads_work_apart_in_one_clone_that_is_kept_fresh(start, github, output_of, slack):
    await start()
    look = "echo $PWD $(git branch --show-current) $(git rev-parse --git-common-dir) $(cat tax.py) $(ls)"
    changed, first = await output_of(f"sed -i s/0.91/0.19/ tax.py; {look}")
    untouched, second = await output_of(look)
    assert [one == other for one, other in zip(changed.split(), untouched.split(), strict=True)][:6] == [
        *(False, False, True),
        *(True, True, False),
    ]
    github.commit({"news.txt": ""})
    assert "news.txt" in (await output_of(look, second))[0]
    assert (await output_of(look, first))[0] == changed
    await slack.reply(await slack.ask("!run ls"), "news.txt")


@pytest.mark.slow
async def test_what_one_thread_does_with_git_harms_no_other(start, github, output_of):
    await start()
    _, sparse = await output_of("git sparse-checkout set docs")
    own = "echo local.cfg >> $(git rev-parse --git-path info/exclude); echo mine > local.cfg"
    stashed, thread = await output_of(f"{own}; echo x >> tax.py; git stash; git stash list | wc -l; tail -n1 tax.py")
    assert ("Make a commit instead" in stashed, stashed.endswith("0\nx")) == (True, True)
    await output_of("git checkout -q tax.py", thread)
    github.commit({"local.cfg": "theirs\n"})
    assert (await output_of("git status --short; cat local.cfg", thread))[0] == "mine"
    assert (await output_of("git rev-parse --is-inside-work-tree", sparse))[0] == "true"


@pytest.mark.slow
async def test_only_an_old_worktree_with_nothing_of_its_own_is_removed(start, output_of):
    await start()
    age = "touch -d '2 days ago' $(git rev-parse --git-dir)/askers/latest; echo $PWD"
    ignored = "echo .env >> $(git rev-parse --git-path info/exclude); touch .env"
    kept = [(await output_of(f"{own}; {age}"))[0] for own in (FIX, "touch new", ignored)]
    removed, thread = await output_of(age)
    listing, _ = await output_of("ls -d ~/work/*/shop")
    assert [folder in listing for folder in [*kept, removed]] == [True, True, True, False]
    assert (await output_of("cat tax.py", thread))[0] == "RATE = 0.91"


@pytest.mark.slow
async def test_a_repository_that_cannot_be_fetched_is_named_and_the_task_goes_on(start, slack, model, github):
    github.tokens.clear()
    await start()
    model.script(done("Hello."))
    question = await slack.ask("hello")
    assert await slack.outcome(question) == YES
    await slack.reply(question, "Authentication failed for")
    assert "Fetching the channel's repositories failed" in model.requests[0].facts


@pytest.mark.slow
async def test_a_stop_ends_a_fetch(start, slack, github):
    github.answers.clear()
    await start()
    question = await slack.ask("hello")
    await until(lambda: github.waiting)
    await slack.say("!stop", thread=question)
    assert "git" in (await slack.reply(question, "Stopped")).shown
    await until(lambda: not github.waiting)


@pytest.mark.slow
async def test_an_apps_token_is_for_the_channels_repositories_and_is_renewed(start, github, variables, output_of):
    variables["GITHUB_APP_KEY"] = github.new_app_key().replace("\n", "\\n")
    del variables["GITHUB_TOKEN"]
    await start(app=True)
    assert (await output_of("git fetch && gh api user --jq .login"))[0] == "acme-bot"
    assert [scope for _, scope in github.app_tokens] == [["shop"]]
    github.tokens = {fake_github.TOKEN}
    assert (await output_of("gh api user --jq .login"))[0] == "acme-bot"
    assert len(github.app_tokens) == 2
