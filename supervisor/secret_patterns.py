"""Knows a secret by its own shape, or by the name that it is given. This is for those whose value we do not have."""

import re
from collections.abc import Callable

# Secrets that are known by their own shape, or by the command or address around them.

Mask = Callable[[str], str]

# What is left of a token's body where a summary has cut it short: the "Zq7Zq7" of "ghp_Zq7Zq7…"
CUT_SHORT = r"[\w.~+/=%-]{4,30}(?=…)"

# "sk-ant-api03-…", "ghp_…", "AKIA…", a JSON web token. One may follow an escape such as "\n" or ESC[1m.
KNOWN_TOKEN = re.compile(
    r"(?=[sgrxAnphSyewGL])(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=[0-9\[]m))(?P<secret>"
    r"(?:sk-|[sr]k_(?:live|test)_|whsec_|gh[pousr]_|github_pat_|glpat-|gsk_|xox[a-z]-|xapp-|xai-|AIza|GOCSPX-|pypi-Ag"
    rf"|svk_|AGE-SECRET-KEY-|LS0tLS1CRUdJTi)(?:[\w-]{{16,}}|{CUT_SHORT})"
    r"|(?:npm|hf)_[A-Za-z0-9]{30,}|A[KS]IA[A-Z0-9]{16}|(?:SG\.|ya29\.|eyJ)[\w.-]{30,}"
    rf"|(?:npm_|hf_|A[KS]IA|SG\.|ya29\.|eyJ){CUT_SHORT})"
)
# "Bearer abc.def0123456789"
BEARER = re.compile(rf"[Bb]earer (?P<secret>[\w.~+/=-]{{16,}}|(?![a-z]+…){CUT_SHORT})")
# "http://127.0.0.1:7878/#key=Zq7-Zq7_Zq7Zq7Zq7Zq7Zq7Z"
LINK_KEY = re.compile(rf"#key=(?P<secret>[\w-]{{24,}}|{CUT_SHORT})")
# "https://0123456789abcdef0123@github.com"
URL_TOKEN = re.compile(r"https?://(?P<secret>[\w-]{20,200})(?=@)")
# "sk-learn-experiments-2024", "user_profile_v2": a name that somebody chose
WORDS = re.compile(r"(?:(?:[a-z]{1,16}|\d{1,6}|v\d{1,3})[-_]){1,20}(?:[a-z]{1,16}|\d{1,6}|v\d{1,3})")

# "https://hooks.slack.com/services/T0/B0/x"
WEBHOOK = re.compile(r"(?:hooks\.slack\.com/services|discord\.com/api/webhooks)/(?P<secret>[\w/-]{8,})")
# "postgres://app:hunter2@db", also with an email address as the user or where a summary has cut it short, and not the
# port of "http://host:80?to=a@b"
URL_PASSWORD = re.compile(
    r"://[^\s:/@]{0,100}(?:@[\w.-]{1,100}(?=:[^\s/@]{1,200}@))?:(?!\d{1,5}[?…\"',])(?P<secret>[^\s/]{1,200})(?=@|…)"
)
# "amqp://app:hun/ter2@mq", and not the port and path of "http://host:80/a@b" or "http://host:$PORT/a@b"
URL_PASSWORD_WITH_SLASH = re.compile(
    r"://(?:[\w.%+-]{2,100})?:(?!\d{1,5}[/?…\"',]|[$<{%])(?P<secret>[^\s@\"'`]{1,200})(?=@[\w\[]|…)"
)
# A database's address has no "@" in its path, so all before the last is the password: "postgres://app:12/a@b@db"
DATABASE_PASSWORD = re.compile(
    r"(?:postgres(?:ql)?|mysql|mariadb|mongodb|rediss?|amqps?)(?:\+\w{1,20})?://[\w.%+-]{0,100}:(?![$<{%])"
    r"(?P<secret>[^\s\"'`?,]{1,200})(?=@[\w\[])"
)
# "…/report.pdf?sig=Zq7Zq7Zq7Zq7Zq7Zq7"
URL_SIGNATURE = re.compile(
    rf"[?&](?:sig|key|X-Amz-Signature|X-Goog-Signature)=(?P<secret>[\w%+-][\w%+/-]{{19,}}|{CUT_SHORT})"
)
# "curl -u app:hunter2", "mysql -u root -phunter2", "sshpass -p hunter2", "docker login -p hunter2"
COMMAND_PASSWORD = re.compile(
    r"(?:curl [^\n|;&]{0,300}?(?:-u|--user) ['\"]?[^\s:]{1,100}:|mysql(?:dump|admin)?(?: [^\n|;&]{0,200}?)? -p['\"]?"
    r"|(?:sshpass|docker login(?: [^\n|;&]{0,200}?)?) -p ?['\"]?)(?P<secret>[^\s'\"`\\$][^\s'\"`\\]*)"
)
# "CREATE USER app WITH PASSWORD 'hunter2'", "<password>hunter2</password>", a line of .netrc
STATED_PASSWORD = re.compile(
    r"(?:PASSWORD '|IDENTIFIED BY '|<password>|login \S{1,100} password |aws_secret_access_key )"
    r"(?P<secret>[^\s'\"`\\<$%{=:][^\s'\"`\\<]{3,})"
)
# "Authorization: Basic YTpi", Docker's '"auth": "YTpi…"'
AUTHORIZATION = re.compile(
    r"(?:[Aa]uthorization[\\'\"]{0,2}[:=] ?[\\'\"]{0,2}(?i:basic|bearer|token) (?!undefined\b|null\b|None\b)"
    r"|auth\\?\": ?\\?\"(?=[A-Za-z0-9+/=]{16}))(?P<secret>[\w.~+/=-]{4,})"
)
# "Cookie: theme=dark; session=Zq7Zq7"
COOKIES = re.compile(r"[Cc]ookie: (?P<secret>[\w.-]{1,100}=[^\n'\"`\\]{16,})")

# "-----BEGIN RSA PRIVATE KEY-----" and what follows it, up to the closing line
PRIVATE_KEY = re.compile(r"BEGIN [A-Z0-9 ]{0,20}PRIVATE KEY(?: BLOCK)?-----(?:(?!-----).){1,10000}", re.DOTALL)
# "MIIEowIBAAKCAQEA7bq9"
KEY_LINE = re.compile(r"(?<!\\)[A-Za-z0-9+/]{16,}={0,2}|[A-Za-z0-9+/]{2,15}={1,2}(?![\w=])")

UNLESS_WORDS = (KNOWN_TOKEN, BEARER, LINK_KEY, URL_TOKEN, URL_SIGNATURE)
IN_ADDRESSES = (WEBHOOK, DATABASE_PASSWORD, URL_PASSWORD, URL_PASSWORD_WITH_SLASH)
ALWAYS = (*IN_ADDRESSES, COMMAND_PASSWORD, STATED_PASSWORD, AUTHORIZATION, COOKIES)


def mask_shapes(text: str, mask: Mask) -> str:
    def masked(match: re.Match[str]) -> str:
        """The secret is the end of the match."""
        if match.re in UNLESS_WORDS and WORDS.fullmatch(match["secret"]):
            return match[0]
        return match[0].removesuffix(match["secret"]) + mask(match["secret"])

    text = PRIVATE_KEY.sub(lambda key: KEY_LINE.sub(lambda line: mask(line[0]), key[0]), text)
    for shape in (*UNLESS_WORDS, *ALWAYS):
        text = shape.sub(masked, text)
    return text


# Secrets that are known by the name they are given. Code and error messages use the same names all the time.

# The spaces or tabs that align a value, also as JSON spells them
GAP = r"(?:[ \t]|\\t){0,200}+"
# What follows the telling part of a name: "_PROD", "_2", "2", "Staging"
SUFFIX = r"(?:[_-][A-Za-z0-9]{1,20}+|\d{1,3}+|(?-i:[A-Z][a-z]{1,20}+)){1,3}"
# The ";" of "hun;ter2", and not that of "a; b", "a&&b" or "a&page=2"
INNER_MARK = r"[;&](?![\s&'\"`\\]|$|[A-Za-z_][\w.-]{0,60}=[^\s=])"
# "DB_PASSWORD=hunter2", '"apiKey": "abc123"', 'password: str = "abc123"', "'secret' => 'abc123'",
# "--token abc123", "password      hunter22"
NAMED_VALUE = re.compile(
    r"(?i)(?=[psta_;-])(?:(?P<name>pass(?:word|phrase)|(?<!/)passwd|_pass|[_;]pwd|secret|token"
    r"|(?:api|access|private|account)[_-]?key|_key)(?:_?key)?(?:_base)?"
    rf"(?P<suffix>{SUFFIX})??(?:[\\'\"]{{1,2}}\]?)?"
    rf"(?P<link>: ?str(?:ing)? ?= ?|{GAP}(?:=>|[:?]=|[:=]){GAP}|(?P<column>(?:  |\t|\\t){GAP}))"
    r"|--(?:password|token|api-key) )"
    r"(?:\\?\"(?P<double>[^\s\"\\),;][^\"\\\n]{3,})|'(?P<single>[^\s'\"\\),;][^'\"\\\n]{3,})"
    rf"|(?P<bare>[^\s'\"`\\,;&=:>-](?:[^\s'\"`\\,;&]|{INNER_MARK}){{3,}}))"
)
# "PASSWORD", "apiKey", "SECRET_KEY_BASE"
SECRET_NAME = (
    r"(?P<name>(?i:pass(?:word|phrase|wd)|_pass|_pwd|secret|token"
    r"|(?:api|access|private|account)[_-]?key|_key|_salt|\bkey))(?i:_?key)?(?i:_base)?"
    r"(?:_[A-Z0-9]{1,20}+){0,3}"
)
# "DB_PASSWORD", "stripe.apiKey"
SETTING = rf"[\w.-]{{0,60}}?{SECRET_NAME}"
# "'", '"', and the latter as JSON spells it
QUOTE = r"(?:\\?\"|')"
# Spaces and line breaks, also as JSON spells them
BREAK = r"(?:\s|\\[nrt]){0,200}+"
# "'hunter 2" up to the closing quote, or a bare "hunter2"
VALUE = rf"(?P<quote>{QUOTE})?(?P<secret>(?(quote)[^'\"\\\n]{{4,}}|[^\s'\"`\\,;}}=|>][^\s'\"`\\,;}}]{{3,}}))"
# Kubernetes' "name: DB_PASSWORD" with "value: hunter2" after it, as YAML, JSON, HCL or XML. Between them may
# stand a comment, a line number, a diff's mark or grep's "app.yaml-13-".
NAME_AND_VALUE = re.compile(
    rf"(?:[Nn]ame|[Kk]ey){QUOTE}?{GAP}[:=]{GAP}{QUOTE}?{SETTING}(?:{QUOTE}? +#[^\n\\]{{0,200}}+)?"
    rf"(?:{QUOTE}?(?:\r?\n|\\n)[\w./-]{{1,200}}-\d{{1,7}}-)?(?:\W|\d|\\[nrt]){{1,80}}?"
    rf"[Vv]alue{QUOTE}?{GAP}[:=]{GAP}(?:[|>]-?{BREAK})?{VALUE}"
)
# "ENV API_KEY hunter2", "setenv API_KEY hunter2", "set -gx API_KEY hunter2", '#define API_KEY "hunter2"'
SET_BY_COMMAND = re.compile(rf"(?:ENV|[Ss]et[Ee]nv|setx|set -[gU]?x|#define) {GAP}{SETTING}(?:[ \t]|\\t){GAP}{VALUE}")
# "${DB_PASSWORD:-hunter2}", "${DB_PASSWORD:-${OTHER:-hunter2}}"
SHELL_DEFAULT = re.compile(rf"\$\{{{SETTING}:?[-=](?:\$\{{\w{{1,60}}:?[-=]){{0,3}}{VALUE}")
# "DB_PASSWORD=${1:-hunter2}". It begins at the end of the name, so that no other word is tried.
ASSIGNED_DEFAULT = re.compile(rf"(?=[PSTA_]){SECRET_NAME}(?:=|: ){QUOTE}?\$\{{\w{{1,60}}:?[-=]{VALUE}")
# "define('DB_PASSWORD', 'hunter2')", 'os.getenv("API_KEY", default="hunter2")'
SECOND_ARGUMENT = re.compile(
    rf"(?:define|[Ee]nv|env\.str|get|fetch|[Dd]efault|config|Property)\({BREAK}{QUOTE}{SETTING}{QUOTE} ?,{BREAK}"
    rf"(?:default ?= ?)?(?={QUOTE}){VALUE}"
)
# 'process.env.API_KEY || "hunter2"', 'os.getenv("API_KEY") or "hunter2"', 'ENV.fetch("API_KEY") { "hunter2" }',
# 'env::var("API_KEY").unwrap_or("hunter2")'
OR_DEFAULT = re.compile(
    rf"(?:env|ENV)(?:iron)?(?:\.get|\.fetch|::var)?[.(\[]{QUOTE}?{SETTING}{QUOTE}?[)\]]?{BREAK}"
    rf"(?:\|\||\?[?:]|or |\{{|\.unwrap_or\(|\.unwrap_or_else\(\|_\|){BREAK}(?={QUOTE}){VALUE}"
)
SETTINGS = (NAME_AND_VALUE, SET_BY_COMMAND, SHELL_DEFAULT, ASSIGNED_DEFAULT, SECOND_ARGUMENT, OR_DEFAULT)

# Stands for a value, however it is quoted: "${TOKEN}", "$TOKEN", "<your key>", "[PAD]", "****", "/run/secrets/db"
PLACEHOLDER = re.compile(
    r"\$[{(]|\$[A-Za-z_]+$|\$[A-Z_][A-Z_\d]*\b|[<{\[]|%[s(]|\*+$|\?[a-z]+$|[~.]{0,2}/[a-z.][a-z\d_.-]*/"
)
# "This field is required."
MESSAGE = re.compile(r" (?:is|are|must|should|not|cannot) ")
# "get_token(user)", "Optional[str]", "connect(a," and "connect(" at the end of a line, and not "hun(ter2"
CALL = re.compile(r"[\w.:]{1,100}[(\[](?:[^\n]{0,200}?(?:[)\]](?!\w)|…)|(?:[^\n]{0,200}?[,(\[{])?(?:\r?\n|\\n|$))")
# "self.token", "AssertionError", "None"
EXPRESSION = re.compile(
    r"[A-Za-z_]{1,30}(?:\??\.[A-Za-z_]{1,40}\d?){1,8}!?$|\w{0,100}(?:Error|Exception)$"
    r"|(?i:none|null|undefined|true|false)$"
)
# "development", "us-east-1", "http://localhost:3000/api", "Europe/Berlin": words and small numbers, as in a setting
PLAIN = re.compile(r"(?:(?:[A-Z]?[a-z]{1,12}|[A-Z]{1,12}|\d{1,6}|[^\W_]{0,3})(?:[-_./:,~ ]|$))++")
# "swordfish", "user_input", and not "hunter2"
IDENTIFIER = re.compile(r"[A-Za-z_]{1,30}")
# "password", "new_password", "apiKey", and not "supersecret"
SECRETS_NAME = re.compile(r"(?:(?:^|_)(?i:password|secret|token|key)|[a-z](?:Password|Secret|Token|Key))$")
# "4096", "100/100"
COUNT = re.compile(r"[\d./%]{1,7}")
# "    "
SPACES = re.compile(r"(?:\s|\\t)+")
DIGIT = re.compile(r"\d")
# Types, and what programs say after a colon.
USUAL_WORDS = (
    " string secretstr bytes text boolean number unknown await async self this optional required requires missing"
    " invalid expired empty failed passed skipped error permission cannot please provide expected value must "
)
CLOSING = ")]}:.…"
LONG_ENOUGH_FOR_A_KEY = 16
SHORTEST_IN_A_COLUMN = 7


def mask_settings(text: str, mask: Mask) -> str:
    """Where a setting is given its value without "=" or ":". That value is never code."""

    def masked(match: re.Match[str]) -> str:
        value = match["secret"]
        if f" {value.lower()} " in USUAL_WORDS or EXPRESSION.fullmatch(value) or not _fits(match["name"], value):
            return match[0]
        return match[0].removesuffix(value) + mask(value)

    for setting in SETTINGS:
        text = setting.sub(masked, text)
    return text


def mask_named_values(text: str, mask: Mask) -> str:
    def masked(match: re.Match[str]) -> str:
        whole = match["double"] or match["single"] or match["bare"]
        value = whole.rstrip(CLOSING) if match["bare"] else whole
        if not value or not _is_secret(match, value):
            return match[0]
        return match[0].removesuffix(whole) + mask(value) + whole.removeprefix(value)

    return NAMED_VALUE.sub(masked, text)


def _fits(name: str, value: str) -> bool:
    """Whether a secret of this name could have this value."""
    if PLACEHOLDER.match(value) or MESSAGE.search(value):
        return False
    if name.lower() in ("_key", "key", "_salt"):
        return len(value) >= LONG_ENOUGH_FOR_A_KEY and bool(DIGIT.search(value)) and not WORDS.fullmatch(value)
    return not (name.lower() in ("token", "_pass") and COUNT.fullmatch(value))


def _is_secret(match: re.Match[str], value: str) -> bool:
    name, suffix = match["name"] or "", match["suffix"] or ""
    is_variable = name.isupper() and match["link"] == "="
    if not _fits(name, value) or (match["bare"] and EXPRESSION.match(value)):
        return False
    if match["bare"] and CALL.match(match.string, match.start("bare")) and not (is_variable and DIGIT.search(value)):
        return False
    if suffix and _is_about_a_secret(name, value):
        return False
    if match["column"]:
        # Tables of types and of timings are aligned too: "token    int64", "test_token    0.25s"
        return len(value) >= SHORTEST_IN_A_COLUMN and value[0].isalnum() and bool(DIGIT.search(value))
    if is_variable or not IDENTIFIER.fullmatch(value):
        return True
    if match["bare"] and _is_code_or_prose(match, value):
        return False
    # A parser's tokens are words too.
    return name.lower() != "token" or len(value) >= LONG_ENOUGH_FOR_A_KEY


def _is_about_a_secret(name: str, value: str) -> bool:
    """A name with a suffix may only describe a secret: "TOKEN_TTL=3600", "token_type: bearer", "test_token_a: ok"."""
    if name.isupper():
        return bool(COUNT.fullmatch(value) or ("://" in value and PLAIN.fullmatch(value)))
    return bool(PLAIN.fullmatch(value))


def _is_code_or_prose(match: re.Match[str], word: str) -> bool:
    is_an_argument = match.string.startswith((",", ")"), match.start("bare") + len(word))
    link = SPACES.sub(" ", match["link"] or "")
    is_another_variable = (":" not in link and bool(SECRETS_NAME.search(word))) or (link == " = " and "_" in word)
    return is_an_argument or is_another_variable or f" {word.lower()} " in USUAL_WORDS


def mask_patterns(text: str, mask: Mask) -> str:
    """Replaces each secret that a pattern finds with what `mask` gives for it."""
    for step in (mask_shapes, mask_settings, mask_named_values):
        text = step(text, mask)
    return text
