import re
from pathlib import Path

import pytest

from core.errors import SettingsError
from core.settings.channels import Channels
from core.settings.environment import Settings
from core.settings.model_access import environment_model


@pytest.mark.parametrize(
    "content",
    [
        b"PORT=80\nOPENAI_API_KEY=k$ey\nSHELLHAND_MODEL_API=chat\n",
        b"\xef\xbb\xbfPORT=80\r\nOPENAI_API_KEY=k$ey\r\nSHELLHAND_MODEL_API=Chat",
        b"# note\nexport PORT = \"80\"  \n\n  OPENAI_API_KEY='k$ey' # mine\nshellhand_model_api=CHAT\nDATABASE_URL=\n",
        "PORT=80\nOPENAI_API_KEY=k$ey\nSHELLHAND_MODEL_API=chat\n".encode("utf-16"),
        "\ufeffPORT=80\r\nOPENAI_API_KEY=k$ey\r\nSHELLHAND_MODEL_API=chat".encode("utf-16-be"),
        b"port=1\nPORT=2\nport=80\nOPENAI_API_KEY=k$ey\nSHELLHAND_MODEL_API=chat\nPEM='a\nnot a statement\n'",
    ],
)
def test_env_files_as_people_write_them(content):
    Path(".env").write_bytes(content)
    settings = Settings.load()
    assert (settings.port, settings.openai_api_key.get_secret_value(), settings.shellhand_model_api) == (
        80,
        "k$ey",
        "chat",
    )
    assert settings.database_url is None


def test_the_environment_wins_unless_it_is_empty(monkeypatch):
    Path(".env").write_text("PORT=80\nOPENAI_API_KEY=key\n")
    monkeypatch.setenv("PORT", "81")
    monkeypatch.setenv("OPENAI_API_KEY", "")
    assert (Settings.load().port, Settings.load().uses_local_model) == (81, False)


def test_each_wrong_variable_gets_one_line_that_keeps_its_secret():
    Path(".env").write_text("PORT=web\nOPENAI_BASE_URL=localhost:80\nSLACK_BOT_TOKEN='xoxb secret'\n")
    with pytest.raises(SettingsError) as raised:
        Settings.load()
    named = [line.split()[0] for line in str(raised.value).splitlines()]
    assert named == [
        "SLACK_BOT_TOKEN",
        "OPENAI_BASE_URL",
        "PORT",
    ]
    assert "secret" not in str(raised.value)


@pytest.mark.parametrize("line", ["OPENAI_API_KEY: key", "OPENAI_API_KEY", "export KEY # note", 'KEY="open', "=key"])
def test_an_unreadable_line_is_named(line, caplog):
    caplog.set_level("ERROR")  # The bot logs at this level, and dotenv only warns.
    Path(".env").write_text(f"PORT=80\n\n{line}\nSHELLHAND_MODEL=local\nalso bad")
    with pytest.raises(SettingsError, match="line 3: can't be read"):
        Settings.load()


@pytest.mark.parametrize("encoding", ["latin-1", "utf-16-le", "utf-32"])
def test_an_encoding_is_never_guessed(encoding):
    Path(".env").write_text("NAME=caf\u00e9\n", encoding)
    with pytest.raises(SettingsError, match="Save it as UTF-8"):
        Settings.load()


@pytest.mark.parametrize("url", ["http:/a", "ftp://a", "http://a:0", "http://a:secret", "http://[::1"])
def test_a_bad_address_is_refused_and_not_quoted(url):
    with pytest.raises(SettingsError, match=r"^OPENAI_BASE_URL should be an address that starts with \S+ or \S+$"):
        Settings.parse({"OPENAI_BASE_URL": url})


@pytest.mark.parametrize("url", ["ssh://CORP\\ann@Build_1/", "ssh://ann@corp.com@host:22", "ssh://[fe80::1%eth0]"])
def test_an_unusual_ssh_address_is_kept_as_written(url):
    assert Channels.parse(f"[defaults]\nsandbox = '{url}'").defaults.sandbox == url


@pytest.mark.parametrize(
    ("url", "api"),
    [(None, "responses"), ("https://api.openai.com/v1", "responses"), ("http://localhost:11434/v1", "chat")],
)
def test_the_default_model_api(url, api):
    assert environment_model(Settings.parse({"OPENAI_API_KEY": "key", "OPENAI_BASE_URL": url})).api == api


def test_a_channel_overrides_the_defaults():
    channels = Channels.parse('[defaults]\nmax_steps = "9"\n[channels."slack:C1"]\nsandbox = " SSH://a@b:2 "\n')
    assert (channels["slack:C1"].max_steps, channels["slack:C1"].sandbox) == (9, "ssh://a@b:2")
    assert (channels["slack:C1"].provider, channels["slack:C2"].provider) == ("ssh", "auto")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[defaults]\nmax_step = 3", "Did you mean max_steps?"),
        ("[default]", "Did you mean defaults?"),
        ("max_steps = 3", "under a [defaults] line"),
        ("[defaults]\nmax_steps = 0", "max_steps should be greater"),
        ("[defaults]\nmax_steps = true", "max_steps should be a valid integer"),
        ("[defaults]\nsandbox = local", "line 2"),
        ('[defaults]\nsandbox = "host"', "ssh://user@host"),
        ('[defaults]\nsandbox = "ssh://a@b:port"', "ssh://user@host"),
        ('[defaults]\nsandbox = "ssh://a:secret@b"', "password"),
        ('[channels."C0123"]', "not a channel key"),
        ('[defaults]\nask = "sometimes"', "'risky', 'write', 'outside' or 'never'"),
        ('[defaults]\nusers = "U1"', "users should be a list of member or role ids"),
        ('[defaults]\napprovers = ["@alice"]', "approvers should be a list of member or role ids"),
        ('[defaults]\nusers = ["ursula"]', "users should be a list of member or role ids"),
        ('[defaults]\nnever_ask = ["ls; rm"]', "never_ask should be a list of single commands"),
        ('[defaults]\napprovals = 2\n[channels."slack:C1"]\nusers = ["U1"]', "slack:C1 needs 2 approvals"),
        ("channels = 3", "should be tables"),
        ('[defaults]\nnetwork = "none"\n[channels."slack:C1"]\nsandbox = "ssh://a@b"', 'Set network = "public" there'),
        ('[defaults]\nnetwork = ["a.com"]\nsandbox = "ssh://a@b"', "can't be enforced on a team's own host"),
        (
            '[defaults]\nsandbox = "ssh://a@b"\n[channels."slack:C1"]\ndisk_mb = 2000',
            "disk_mb, which can't be enforced",
        ),
        ('[defaults]\nsandbox = "kubernetes"\nnetwork = "none"\naccept_pod_network = true', "Turn NetworkPolicy on"),
    ],
)
def test_mistakes_in_the_settings_file(text, words):
    Path("shellhand.toml").write_text(text)
    with pytest.raises(SettingsError, match=f"^shellhand.toml: .*{re.escape(words)}"):
        Channels.load(None)


def test_a_host_may_stand_beside_rules_for_other_sandboxes():
    wider = '[defaults]\nnetwork = "none"\nmemory_mb = 500\n'
    channels = Channels.parse(f'{wider}[channels."slack:C1"]\nsandbox = "ssh://a@b"\nnetwork = "public"')
    assert channels["slack:C1"].provider == "ssh"


def test_the_always_ask_lists_of_all_levels_add_up():
    levels = {"[defaults]": '["a"]', '[channels."slack:*"]': '["b"]', '[channels."slack:C1"]': '["c", "a"]'}
    channels = Channels.parse("".join(f"{title}\nalways_ask = {rules}\n" for title, rules in levels.items()))
    found = [channels[key].always_ask for key in ("discord:1", "slack:C2", "slack:C1")]
    assert found == [("a",), ("a", "b"), ("a", "b", "c")]


def test_a_link_to_a_settings_file_that_is_gone_is_an_error():
    Path("shellhand.toml").symlink_to("elsewhere.toml")
    with pytest.raises(SettingsError, match="No such file"):
        Channels.load(None)


def test_a_named_settings_file_must_exist():
    with pytest.raises(SettingsError, match="No such file"):
        Channels.load(Path("missing.toml"))


def test_numbers_may_be_quoted():
    defaults = Channels.parse('[defaults]\ncpus = "1.5"\nmemory_mb = "256"').defaults
    assert (defaults.cpus, defaults.memory_mb) == (1.5, 256)


@pytest.mark.parametrize("network", ['"example.com"', '["https://example.com/"]', '["none", "a.com"]', '["a.com:0"]'])
def test_a_bad_network_rule_shows_a_good_one(network):
    with pytest.raises(SettingsError, match=r'network should be "public", "none" or a list such as'):
        Channels.parse(f"[defaults]\nnetwork = {network}")


@pytest.mark.parametrize(
    ("name", "nearest"),
    [("OPENAI_BASE_ULR", "OPENAI_BASE_URL"), ("slack_token", "SLACK_BOT_TOKEN"), ("SHELLHAND_HOM", "SHELLHAND_HOME")],
)
def test_a_misspelt_variable_gets_its_line_and_the_nearest_name(name, nearest):
    Path(".env").write_text(f"# Mine\nSHELLHAND_MODEL=small\n\n{name}=secret\n")
    with pytest.raises(
        SettingsError, match=f"line 4: {name.upper()} is not a setting. Did you mean {nearest}"
    ) as error:
        Settings.load()
    assert "secret" not in str(error.value)


def test_other_programs_variables_are_no_mistake():
    Path(".env").write_text("GITHUB_TOKEN=a\nOPENAI_API_KEY=b\nOPENAI_API_KEY2=c\nDATABASE_URI=d\nPOSTGRES_PASSWORD=e")
    Path("shellhand.toml").write_text('[channels."slack:C1"]\nenv = ["DATABASE_URI"]')
    assert Settings.load().variable("DATABASE_URI") == "d"


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ('# max_step\n[defaults]\nmax_steps = 2\nmax_step = 3\n[channels."slack:C1"]\n\n"max_step" = 3', [4, 7]),
        ('\ndefaults = { ask = "never", aks = "aks" }', [2]),
        ('[defaults]\nnever_ask = [\n"cpus"\n]\ncpus = 0\n[channels."C1"]\n[chanels.a]\n[chanels.b]', [7, 5, 6]),
        ("[defaults]\ntrue = true", [2]),
        ("# caf\u00e9\n\nchannels.'slack:C1' . aks = 1\n[[defaults]]", [4, 3]),
        pytest.param("\n" * 300 + "[defaults]\naks = 1", [302], id="far down"),
    ],
)
def test_a_mistake_in_the_settings_file_gets_its_line(text, lines):
    with pytest.raises(SettingsError) as raised:
        Channels.parse(text)
    assert list(map(int, re.findall(r"^line (\d+): ", str(raised.value), re.MULTILINE))) == lines


def test_settings_files_as_people_write_them():
    plain = '[defaults]\nask = "write"\nusers = ["U01A"]\nimage = "box"\nnetwork = "none"\nmax_steps = 9\n'
    loose = (
        "# Ours\r\n[ defaults ]\r\n ask='Write' # careful\r\nusers = [' u01a ', 'U01A']\r\nimage = ' box '\r\n"
        "network = 'NONE'\r\nmax_steps = ' 9 '\r\nsetup = ''\r\n[channels.'slack:C1']\r\nask = ' '\r\nusers = ''"
    )
    Path("shellhand.toml").write_bytes(loose.encode("utf-8-sig"))
    assert Channels.load(None)["slack:C1"] == Channels.parse(plain)["slack:C1"]


def test_a_no_break_space_is_named():
    with pytest.raises(SettingsError, match=r"line 2.*no-break spaces"):
        Channels.parse("[defaults]\nmemory_mb =\u00a0900")
