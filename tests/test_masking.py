import json
import re

import pytest

from supervisor.masking import LONGEST_TEXT, MASK, Masker

BODY = "Zq7" * 12
SECRETS = [
    ("key is sk-ant-api03-{}", BODY),
    ("\x1b[1mghp_{}", BODY),
    ("id:\nAKIA{}", "IOSFODNN7EXAMPLE"),
    ("xoxb-{}", BODY),
    ("cookie eyJ{}.c2Vjb25k.dGhpcmQ", BODY),
    ("https://hooks.slack.com/services/T0/B0/{}", BODY),
    ("postgres://app:{}@db/main", "hunter2"),
    ("postgres://app:{}…", "hunte"),
    ("curl -s -u app:{} https://example.com", "hunter2"),
    ("-H 'Authorization: Basic {}'", "YTpiYw=="),
    ("Bearer {}", BODY),
    ("DB_PASSWORD={}", "hunter"),
    ("password: {}", "swordfish"),
    ('{{"apiKey": "{}"}}', "abcdef"),
    ("aws_secret_access_key = {}", "wJalrXUtnFEMI/K7MDENG"),
    ("SIGNING_KEY={}", BODY),
    ("login --password {}", "hunter2"),
    ("-----BEGIN RSA PRIVATE KEY-----\n{}\n-----END RSA PRIVATE KEY-----", BODY),
    ("     1\t-----BEGIN OPENSSH PRIVATE KEY-----\n     2\t{}", BODY),
    ("echo gave {}", "from-the-environment"),
    ("Ran `echo {}…`", "from-the-env"),
    ("whsec_{}", BODY),
    ("https://{}@github.com/a/b", BODY),
    ("https://files.example.com/a?sig={}&v=1", BODY),
    ("mysql -u root -p{} shop", "hunter2"),
    ("sshpass -p {} ssh host", "hunter2"),
    ("docker login -u me -p {}", "hunter2"),
    ("CREATE USER app WITH PASSWORD '{}';", "hunter2"),
    ("<password>{}</password>", "hunter2"),
    ("machine example.com login me password {}", "hunter2"),
    ('{{"auth": "{}"}}', BODY),
    ("Cookie: session={}", BODY),
    ("Server=db;Pwd={};", "swordfish"),
    ("host=db password={} port=5432", "supersecret"),
    ("POSTGRES_PASSWORD={}", "password"),
    ("'password' => '{}',", "swordfish"),
    ('password := "{}"', "swordfish"),
    ('password: str = "{}"', "swordfish"),
    ('os.environ["API_KEY"] = "{}"', "abcdef"),
    ('PASSWORD="{}"', "it's $5 more"),
    ("AWS_SECRET_ACCESS_KEY={}", "/JalrXUtnFEMI/K7MDENG"),
    ("DB_\x1b[01;31m\x1b[KPASSWORD\x1b[m\x1b[K={}", "hunter2"),
    ("\x1b[01;31m\x1b[Kghp_\x1b[m\x1b[K{}", BODY),
    ('\x1b[34;1m"password"\x1b[0m\x1b[1;39m: \x1b[0m\x1b[0;32m"{}"\x1b[0m', "swordfish"),
    ("from-\x1b[31m{}", "the-environment"),
    ('password                 = "{}"', "swordfish"),
    ("api_key:\t\t{}", "hunter2"),
    ("SECRET\t=\t{}", "hunter2"),
    ("password          {}", "hunter22"),
    ("postgres://app:{}@db/main", "hun/ter2"),
    ("redis://:{}@cache:6379", "/hun/ter2+"),
    ("https://files.example.com/a?sig=Zq7/{}", BODY),
    ("- name: DB_PASSWORD\n  value: {}", "swordfish"),
    ('    12\t- name: "API_TOKEN"\r\n    13\t  value: "{}"', "sword fish"),
    ('{{"name": "CLIENT_SECRET", "value": "{}"}}', "swordfish"),
    ("ENV API_KEY {}", "swordfish"),
    ("set -gx STRIPE_KEY '{}'", BODY),
    ("DB_PASSWORD=${{DB_PASSWORD:-{}}}", "swordfish"),
    ('echo "${{API_TOKEN:={}}}"', "swordfish"),
    ("define( 'DB_PASSWORD', '{}' );", "swordfish"),
    ('key = os.getenv("API_KEY", "{}")', "swordfish"),
    ("os.environ.get('SECRET_KEY',\n    default='{}')", "swordfish"),
    ('process.env.JWT_SECRET || "{}"', "swordfish"),
    ("getenv('DB_PASS') ?: '{}'", "swordfish"),
    ("\x1b[31mDB_PASSWORD\x1b(B\x1b[m={}", "hunter2"),
    ("DB_PASSWORD ?= {}", "hunter2"),
    ("postgresql+psycopg://a:12/a@{}@db/main", "hunter2"),
    ("https://me@example.com:{}@proxy:8080", "hunter2"),
    ("- name: DB_PASSWORD # for tests\n  value: >-\n    {}", "swordfish"),
    ("k8s/app.yaml:12:  - name: DB_PASSWORD\nk8s/app.yaml-13-    value: {}", "swordfish"),
    ('{{"Name": "DB_PASSWORD", "Value": "{}"}}', "swordfish"),
    ('name  = "DB_PASSWORD"\n  value = "{}"', "swordfish"),
    ('<add key="ApiKey" value="{}" />', "swordfish"),
    ("ENV KEY {}", BODY),
    ('#define WIFI_PASSWORD "{}"', "swordfish"),
    ("${{API_KEY:-${{OTHER:-{}}}}}", "swordfish"),
    ('DB_PASSWORD="${{1:-{}}}"', "swordfish"),
    ("define('NONCE_SALT' , '{}');", BODY),
    ('os.getenv(\n    "API_KEY",\n    "{}",\n)', "swordfish"),
    ('getEnvOrDefault("API_KEY", "{}")', "swordfish"),
    ("process.env.API_KEY ||\n  '{}'", "swordfish"),
    ('ENV.fetch("API_KEY") {{ "{}" }}', "swordfish"),
    ('env::var("API_KEY").unwrap_or("{}".into())', "swordfish"),
    ("API_KEY_PROD={}", "swordfish"),
    ("GITHUB_TOKEN_2={}", "hunter2x"),
    ("export DB_PASSWORD2={}", "hunter2x"),
    ('"apiKeyStaging": "{}"', "hunter2x"),
    ("db_password_old: {}", "hunter2x"),
    ("ENV API_KEY_PROD {}", "hunter2x"),
]
HARMLESS = [
    "TOKEN_TTL=3600 TOKEN_URL=https://example.com/oauth token_type: bearer",
    "tests/test_token_refresh.py:12: test_password_reset: FAILED",
    "token_count = len(tokens)",
    "SECRET_KEY=get_key(name)",
    "token = make_token(\n    user,\n)",
    "\x1b[31mFAILED\x1b[0m test_token",
    "Token      int64\n\tPassword   string\ntest_token     0.25s",
    "http://localhost:$PORT/@vite/client file://C:/Users/a@b",
    "- name: DB_PASSWORD\n  valueFrom:\n    secretKeyRef:",
    "ENV API_KEY $API_KEY",
    '#define MAX_TOKEN 4096\nrow.get("key", "name")',
    "postgres://db:5432/main?user=a@example.com ssh://git@example.com:22/a@b",
    "${API_TOKEN:-} ${DB_PASSWORD:?required} ${MAX_TOKEN:-4096}",
    'os.getenv("API_KEY", None), row.get("sort_key", "name"), fields("password", "username")',
    "FAILED tests/test_token.py::test_token - AssertionError: assert 3 == 4",
    "test_secret: AssertionError",
    "token = get_token(user)",
    "SyntaxError: Unexpected token: punctuation",
    "export TOKEN=$GITHUB_TOKEN",
    "assert token == 'expected'",
    "def login(password: str, sort_key=lambda x: x)",
    "task-runner-with-a-very-long-name at http://localhost:8080/a@b",
    "def login(user, password=password):",
    "Client(api_key=api_key, token=self.token, secret=settings.SECRET)",
    "self.password = password",
    "password: string;",
    "apiKey: process.env.OPENAI_API_KEY,",
    'password = getpass("Password: ") if asks else "none"',
    "test_password: FAILED",
    'Unexpected token: "export"',
    "'password': 'This field is required.'",
    "cat: /etc/passwd: Permission denied",
    "/home/me/sk-learn-experiments-2024/train.py",
    "git checkout sk-1234-fix-the-login-flow",
    "PRIVATE_KEY=/home/me/.ssh/id_rsa",
    "http://localhost:3000?email=a@example.com or http://localhost:8080…",
    "cache_key=user_profile_12345_v2 max_token=4096 eos_token='</s>'",
    "Authorization: Bearer undefined",
    "mysql -u root -p shop; mkdir -p build",
    "commit 4b825dc642cb6eb9a060e54bf8d69288fbee4904",
]


@pytest.fixture
def clean():
    return Masker({"SERVICE_TOKEN": "from-the-environment", "EDITOR": "AssertionError"}).clean


@pytest.mark.parametrize(("shape", "secret"), SECRETS)
def test_a_secret_is_masked_also_inside_json(clean, shape, secret):
    text = shape.format(secret)
    for form in (text, json.dumps({"command": text}, ensure_ascii=False)):
        assert secret not in clean(form)
        assert MASK in clean(form)
    assert clean(clean(text)) == clean(text)


@pytest.mark.parametrize("text", HARMLESS)
def test_talk_of_secrets_is_left_alone(clean, text):
    assert clean(text) == text


@pytest.mark.parametrize("text", ["Ran `API_KEY={}`: it failed", "connect(password={})", "Error: bad token: {}."])
def test_what_follows_a_secret_is_kept(clean, text):
    assert re.sub(f"{MASK}[a-z]{{8}}", "{}", clean(text.format("hunter2"))) == text


@pytest.mark.parametrize("value", ["Zq7;Zq7Zq7", "Zq7Zq7&Zq7", "Zq7(Zq7Zq7", "Zq7(Zq7)Zq7", "Z;q7&Zq7(Zq7"])
@pytest.mark.parametrize("text", ["DB_PASSWORD={} make", "password: {}", "TOKEN={}&&make", "?token={}&page=2"])
def test_a_value_with_punctuation_is_masked_whole(clean, text, value):
    assert re.sub(f"{MASK}[a-z]{{8}}", "{}", clean(text.format(value))) == text


def test_a_variable_of_the_environment_may_have_a_suffix():
    masker = Masker({"GITHUB_TOKEN_2": BODY, "TOKEN_URL": "https://example.com/oauth"})
    assert re.fullmatch(rf"{MASK}\w+ https://example.com/oauth", masker.clean(f"{BODY} https://example.com/oauth"))


def test_equal_secrets_stay_equal_and_others_differ_but_only_within_a_session(clean):
    assert clean("TOKEN=abc123") == clean("TOKEN=abc123") != clean("TOKEN=abc124")
    assert clean("TOKEN=abc123") != Masker({}).clean("TOKEN=abc123")


def test_a_long_text_is_cut_and_still_told_from_another(clean):
    one, other = (f"start{'a ' * 5_000_000}{middle}{'b ' * 50_000}end" for middle in "xy")
    assert len(clean(one)) < LONGEST_TEXT
    assert clean(one).startswith("start")
    assert clean(one).endswith("end")
    assert clean(one) != clean(other)


def test_a_cut_leaves_no_part_of_a_secret(clean):
    for shift in range(0, 41, 10):
        assert "Zq7" not in clean(" " * shift + f"ghp_{BODY} " * 3000 + " " * shift)
