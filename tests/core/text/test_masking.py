import io
import random
import re

import asyncssh
import pytest
from hypothesis import given
from hypothesis import strategies as st

from core.text.masking.content import Content
from core.text.masking.files import mask_file
from core.text.masking.masker import Masker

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
        f"ghs_1234567_eyJ{BODY}.eyJ{BODY * 8}-_{BODY}.{BODY}_-{BODY}",
        f"ghs_12_eyJ-{BODY}.{BODY}.{BODY}",
        f"glpat-{BODY}.01.1a2b3c4d5",
        f"ya29.c.{BODY}",
        f"xoxe.xoxp-1-{BODY}",
        "ASIA" + "Y34FZKBOKMUTVV7A",
    ],
)
def test_tokens(secret):
    assert MASKER.hide(f'KEY="{secret}"; ls') == 'KEY="[secret]"; ls'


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
    assert MASKER.hide(template.format(f"{BODY}abcd")) == template.format("[secret]")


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
        assert [line for line in lines[1:-1] if len(line) >= 40 and line[1:] in MASKER.hide(text)] == []


@pytest.mark.parametrize(
    "text",
    [
        "ollama is not-needed for task-management-dashboard-v2 or sk-learn-experiments-2024-final",
        "commit 9fceb02d0ae598e95dc970b74767f19372d61af8, https://example.com:8080/a@b",
        "echo '-----BEGIN PRIVATE KEY-----'; rm -rf /; echo '-----END PRIVATE KEY-----'",
        "curl https://user:$(reboot)@example.com",
        "ASIAPACIFICREGION001,ASIAPACIFICMARKETING,sk-internationalization-team,xoxo-hugs-and-kisses",
        "MyVeryLongClassNameForTests.method.another_very_long_attribute_name",
        "postgres://app:${DB_PASSWORD}@db postgres://app:$DB_PASSWORD@db postgres://app:{password}@db",
        "x" * 120 + "\nnext line",
    ],
)
def test_other_text_is_left_as_it_is(text):
    assert MASKER.hide(text) == text


LABELLED = """\
DB_PASSWORD=«hunter2»
POSTGRES_PASSWORD=«password»
export API_KEY="«two words»"
declare -x GITHUB_TOKEN='«swordfish»'
./app/.env:3:DB_PASS=«p@ss&w0rd#(1)»
DB_PASSWORD=«correct horse battery»
PGPASSWORD=«hunter» psql -h db
SECRET_KEY_BASE=«0123abcd»
STRIPE_KEY=«aB3dE6gH9jK2»
DB_PASSWORD_PRIMARY=«hunter22»
  password: «supersecret»
  password: «my_secret_password» # rotate it
  password: «correct horse battery»
  password: «12345678»
+  api-key: '«it''s»'
      - MYSQL_ROOT_PASSWORD=«example»
config/database.yml:  password: «tiger»
spring.datasource.password=«tiger»
password = «hunter»
password = «Tr0ub(dor&3»
{user: shop, password: «hunter2», port: 1}
aws_secret_access_key = «/aB3dE6gH9jK2+x»
{"user": "shop", "password": "«a\\"b»", "port": 5432}
{"clientSecret":"«abc»","accessToken":"«def»"}
"{\\"password\\":\\"«abc»\\"}"
'password' => '«abc»',
define('DB_PASSWORD', '«abc»');
password: str = "«abc»"
config["api_key"] = "«abc»"
<password>«abc»</password>
host=db password=«abc» dbname=shop
Server=db;Password=«abc»;Database=shop
GET /v1/items?api_key=«abc123»&page=2
root 12 app --db-password «hunter2» --port 80
app --token=«abc123» --verbose
CREATE USER shop PASSWORD '«abc»';
PASSWORD=${DB_PASSWORD:-«abc»}
requirepass «abc»
postgres://shop:«ab/cd+EF;12»@db/shop
mongodb+srv://me@corp.com:«hunter22»@cluster/shop
shop:«hunter22»@tcp(db:3306)/shop
DBPASS=«tiger»
PASS=«tiger»
DB_PW=«tiger»
PASSWORD_ADMIN=«letmein»
stripe_key: «9f8a7b6c5d4e3f2a1b0c»
PresharedKey = «aB3dE6gH9jK2=»
{"name": "DB_PASSWORD", "value": "«tiger»"}
<add key="DbPassword" value="«tiger»"/>
password:«tiger»
password    : «tiger»
password: &db «tiger»
password: «Summer(2024)»
password: "«secret password 1»"
DB_PASSWORD=«ab\\$cd1234»
SECRET_KEY = '«django-insecure-+x7!k$(m2)q^z@8w#v»'
ENV DB_PASSWORD «tiger»
env('DB_PASSWORD', '«tiger»')
const password: string = "«tiger»"
mysql -u root -p«tiger» shop
curl -u admin:«tiger» https://example.com
CREATE USER shop IDENTIFIED BY '«tiger»';
1,token=«abc1»,50,EUR
machine example.com login me password «abc»
redis://:«p#s&s@1»@cache:6379/0"""
PLAIN = """\
password = os.environ["DB_PASSWORD"]
password = get_password()
password = getpass.getpass("Password: ")
self.password = password
password = args.password
password = cast(Optional[str], result)
    api_key=given if given else default,
api(token=token).list(page=1)
passphrase: Optional[bytes] = None,
connect(user=user, password=password)
connect(password=pw, host=host)
def log_in(user: str, password: str) -> None:
    token: str | None = None
const token = process.env.TOKEN;
const apiKey = await load();
  password: req.body.password,
  password: <%= ENV["DB_PASSWORD"] %>
  password: ${DB_PASSWORD}
  password: "{{ vault_password }}"
  token: ${{ secrets.GITHUB_TOKEN }}
DB_PASSWORD=$OTHER
DB_PASSWORD="$(cat /run/secrets/db)"
DB_PASSWORD=
DB_PASSWORD_FILE=/run/secrets/db
PWD=/root/shop
print("password: " + password + "!")
if password == other:
password_min_length = 12
PasswordAuthentication no
  secretName: tls-2024-prod
  automountServiceAccountToken: false
max_tokens: 4096, token_type: Bearer, max_token=512
{"token": "hello", "pad_token": "<pad>", "password": null}
"password": "Enter your password"
--- PASS: TestLogin (0.01s)
passwd:         files systemd
passwd: password updated successfully
grep: /etc/passwd: Permission denied
cat: secret: No such file or directory
Invalid password: must be longer
primary_key=id sort_key: name PUBLIC_KEY=aB3dE6gH9jK2
  --password <password>
order,password,amount
{"client_secret": client_secret}
    password=password
password: Optional[str] = None
  token: CancellationToken,
class InvalidToken: pass
if token: headers["a"] = 1
"jsonwebtoken": "^9.0.2", "NextToken": "aB3dE6gH9jK2", "password": "Password"
  id-token: write
  existingSecret: shop-db
token_expires: 2024-01-02T10:00:00Z
test_reset_password: FAILED
  --token TOKEN  The API's token
https://example.com:8080?email=me@example.com
gcloud secrets versions destroy 1 --secret=prod-db
docker login --password-stdin registry1.example.com
/etc/passwd:root:x:0:0
mysql -u root -p shop -P3306
bypass=cache compass: north
password: [secret]"""


@pytest.mark.parametrize("marked", LABELLED.split("\n"))
def test_a_literal_after_a_secrets_name(marked):
    assert MASKER.hide(re.sub("[«»]", "", marked) + "\nnext") == re.sub("«.*?»", "[secret]", marked) + "\nnext"


@pytest.mark.parametrize("line", PLAIN.split("\n"))
def test_code_and_data_that_only_mention_one(line):
    assert MASKER.hide(line) == line


def test_values_on_the_next_line():
    text = "- name: DB_PASSWORD\n  value: {}\npassword: |\n  {}\ntoken:\n  {}\nsecret:\n  name: db\nport: 1"
    assert MASKER.hide(text.format("tiger", "one\n  two", "a1b2")) == text.format(*["[secret]"] * 3)


@pytest.mark.parametrize(
    "command",
    ["PASSWORD='x; rm -rf /'; eval $PASSWORD", "token=$(rm -rf data)", "secret=/srv/data; rm -rf $secret"],
)
def test_no_mask_hides_what_a_command_does(command):
    assert MASKER.hide(command, Content.COMMAND) == command


def test_in_a_command_a_mask_ends_with_its_word():
    assert MASKER.hide("PASSWORD=abc;reboot now", Content.COMMAND) == "PASSWORD=[secret];reboot now"


def passing(**variables):
    masker = Masker()
    masker.learn(variables)
    return masker


def test_a_plain_value_under_a_plain_name_is_left_alone():
    plain = {"PGPORT": "5432", "STAGE": "production", "REGION": "eu-west-1", "API": "https://api.example.com/v2"}
    plain |= {"MAX_TOKENS": "4096", "TOKEN_TTL": "3600", "KEYCLOAK_REALM": "master", "USE_KEY": "false"}
    plain |= {"SSH_KEY": "/srv/keys/id", "PGHOST": "db.c9a1k2x7q3z4.example.com"}
    text = " ".join(plain.values())
    assert passing(**plain).hide(text) == text


@pytest.mark.parametrize(
    ("name", "value", "secret"),
    [
        ("DB_PASSWORD", "walrus", "walrus"),
        ("apikey", "5432", "5432"),
        ("HEROKU", "3f2b8c1e-7d4a-4e9b-a6c5-0f1e2d3c4b5a", "3f2b8c1e-7d4a-4e9b-a6c5-0f1e2d3c4b5a"),
        ("DSN", "postgres://shop:wal%21rus@db/shop", "wal!rus"),
    ],
)
def test_a_value_that_its_name_or_form_marks(name, value, secret):
    assert passing(**{name: value}).hide(f"it is {secret}, at db") == "it is [secret], at db"


def test_a_plain_secret_is_not_looked_for_in_longer_words_or_paths():
    text = "15432 /srv/5432/file ~/.local/state postgresql"
    assert passing(A_KEY="5432", B_KEY="local", C_KEY="postgres").hide(text) == text


def test_a_card_names_the_variable_whose_value_it_hides():
    assert passing(DB_PASSWORD="shop").hide("dropdb shop", Content.COMMAND) == "dropdb [secret]⟨$DB_PASSWORD⟩"


@given(st.lists(st.sampled_from(["password", "secret", "=", ": ", '"', "\n", " ", "abc", "[", "]", "://", "@"])))
def test_masking_keeps_the_lines(pieces):
    text = "".join(pieces)
    assert passing(A_KEY="secret").hide(text).count("\n") == text.count("\n")


def masked_file(data):
    lines = mask_file(io.BytesIO(data), target := io.BytesIO(), MASKER)
    return target.getvalue(), lines


@pytest.mark.parametrize("before", [2**20 - 2**15 - 20, 2**20 - 2**15, 2**20 - 20, 2**20 - 5, 2**21 - 2**15 - 20])
def test_a_secret_at_the_edge_of_a_block_is_masked_once(before):
    text = "\n" * before + "password: {}\nsent {}\n" + "\n" * 2**16
    shared = masked_file(text.format("tiger", f"ghp_{BODY}").encode())
    assert shared == (text.format("[secret]", "[secret]").encode(), [before + 1, before + 2])


@pytest.mark.parametrize("encoding", ["utf-8", "latin-1", "utf-16", "utf-16-be", "utf-16-le", "utf-32"])
def test_a_file_in_any_encoding_keeps_its_other_bytes(encoding):
    text = "café\r\nsent {}\r\nnaïve\r\npassword: {}\r\n"
    shared = masked_file(text.format(f"ghp_{BODY}", "tiger").encode(encoding))
    assert shared == (text.format("[secret]", "[secret]").encode(encoding), [2, 4])


def test_a_binary_file_keeps_its_size():
    noise = random.Random(1).randbytes(50_000)
    assert masked_file(noise + b"\0password: %s\0")[1] == []
    shared, _ = masked_file(noise + f"\0ghp_{BODY}\0".encode() + noise)
    assert shared == noise + b"\0" + b"[secret]".ljust(40) + b"\0" + noise
