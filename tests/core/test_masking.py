import asyncssh
import pytest

from core.masking import Masker

MASKER = Masker(["ollama", "not-needed", "s3cr3t-of-ours"])
BODY = "aB3dE6gH9" * 4  # Joined at run time, so that no scanner takes this file for a leak.


@pytest.mark.parametrize(
    "secret",
    [
        *(
            f"{prefix}{BODY}"
            for prefix in ("sk-", "sk-proj-", "sk_live_", "xoxb-1-", "xapp-1-", "ghp_", "glpat-", "hf_")
        ),
        "AKIA" + "ABCDEFGH12345678",
        f"AIza{BODY[:35]}",
        f"eyJ{BODY}.{BODY}.{BODY}",
        "s3cr3t-of-ours",
    ],
)
def test_tokens(secret):
    assert MASKER.all(f'KEY="{secret}"; ls') == 'KEY="[secret]"; ls'


@pytest.mark.parametrize(
    "template",
    [
        "postgres://app:{}@db/x",
        "curl -H 'Authorization: Bearer {}'",
        "aws_secret_access_key = {}",
        "hooks.slack.com/services/{}",
    ],
)
def test_secrets_known_by_their_label(template):
    assert MASKER.all(template.format(f"{BODY}abcd")) == template.format("[secret]")


@pytest.mark.parametrize("form", ["openssh", "pkcs8-pem"])
def test_a_private_key_whole_or_cut_at_either_end(form):
    key = asyncssh.generate_private_key("ecdsa-sha2-nistp521").export_private_key(form).decode()
    lines = key.splitlines()
    for text in (
        key,
        "\n".join(lines[:-2]),
        "\n".join(lines[2:]),
        key.replace("\n", "\\n"),
        key.replace("\n", "\nid:7: "),
    ):
        assert [line for line in lines[1:-1] if len(line) >= 40 and line[1:] in MASKER.all(text)] == []


@pytest.mark.parametrize(
    "text",
    [
        "ollama is not-needed for task-management-dashboard-v2 or sk-learn-experiments-2024-final",
        "commit 9fceb02d0ae598e95dc970b74767f19372d61af8, https://example.com:8080/a@b",
        "echo '-----BEGIN PRIVATE KEY-----'; rm -rf /; echo '-----END PRIVATE KEY-----'",
        "curl https://user:$(reboot)@example.com",
        "x" * 120 + "\nnext line",
    ],
)
def test_other_text_is_left_as_it_is(text):
    assert MASKER.all(text) == text
