import pytest

from core.errors import SettingsError
from core.settings.channels import Channels
from core.settings.environment import Settings
from core.settings.model_access import check_keys, named_model

VARIABLES = {"OPENAI_API_KEY": "o", "OPENAI_BASE_URL": "http://gateway/v1", "ANTHROPIC_API_KEY": "a", "OWN": "own"}


@pytest.mark.parametrize(
    ("table", "api", "host", "key"),
    [
        ('name = "claude-opus-5-6"', "anthropic", "api.anthropic.com", "a"),
        ('name = "gpt-6.2-sol"', "chat", "gateway", "o"),
        ('name = "gpt-6.2-sol"\nkey_env = "OWN"', "responses", "api.openai.com", "own"),
        ('name = "claude-opus-5-6"\nurl = "http://ollama:11434/v1"', "chat", "ollama", None),
        ('name = "glm"\napi = "Anthropic"\nurl = "https://z.test"\nkey_env = "OWN"', "anthropic", "z.test", "own"),
    ],
)
def test_a_key_goes_only_to_the_address_that_it_is_for(table, api, host, key):
    access = named_model("m", Channels.parse(f"[models.m]\n{table}").named.models["m"], Settings.parse(VARIABLES))
    assert (access.api, access.url.host, access.key) == (api, host, key)


def test_a_channel_has_one_model_or_a_list():
    text = '[models.a]\nname = "x"\n[models.b]\nname = "y"\n[defaults]\nmodel = "a"\n[channels."slack:C2"]\n'
    channels = Channels.parse(text + 'model = ["b", "a", "b"]')
    assert (channels["slack:C1"].model, channels["slack:C2"].model) == (("a",), ("b", "a"))


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ('[defaults]\nmodel = "gpt-6"', r"line 2: .* there is no \[models.gpt-6\]. Add that table"),
        ('[models.a]\nname = "x"\n[defaults]\nmodel = ["a", "b"]', "line 4: .* The models are: a"),
        ("[defaults]\nmodel = 4.5", "model should be a list of names"),
        ('[models]\nname = "x"', r"such as \[models.main\]"),
        ('[[models]]\nname = "x"', r"such as \[models.main\]"),
        ('[model.a]\nname = "x"', r"Did you mean \[models.NAME\]"),
        ('[models.gpt-6.2]\nname = "x"', "A name with a dot needs quotes"),
        ('[models.a]\napi = "chat"', "needs the model's id"),
        (
            '[models.a]\nname = "x"\napi = "openai"',
            "line 3: .*api should be 'responses', 'chat', 'anthropic' or 'text'",
        ),
        ('[models.a]\nname = "x"\nkey = "sk-1"', "Did you mean key_env"),
        ('[models.a]\nname = "x"\nkey_env = "sk-ant-0123"', "^(?!.*sk-ant).*the name of the variable"),
        ('[models.a]\nname = "x"\nurl = "localhost:11434"', "starts with http://"),
        ('[models.a]\nname = "x"\nurl = "https://me:pw@host"', "can't hold a password"),
    ],
)
def test_a_mistake_is_named(text, problem):
    with pytest.raises(SettingsError, match=problem):
        Channels.parse(text)


def test_a_key_must_be_set_and_stays_out_of_sandboxes():
    text = '[models.a]\nname = "x"\nkey_env = "OWN"\n[defaults]\nmodel = "a"\n'
    with pytest.raises(SettingsError, match=r"\[models.a\] needs its key in OWN"):
        check_keys(Channels.parse(text), {})
    with pytest.raises(SettingsError, match="never enters a sandbox"):
        Settings.parse(VARIABLES).adopt(Channels.parse(text + 'env = ["OWN"]'))
