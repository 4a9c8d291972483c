"""Secrets that are known by their own shape, or by the command or address around them."""

import re
from collections.abc import Callable

Mask = Callable[[str], str]

# "sk-ant-api03-…", "ghp_…", "AKIA…", a JSON web token. One may follow an escape such as "\n" or ESC[1m.
KNOWN_TOKEN = re.compile(
    r"(?=[sgrxAnphSyewGL])(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=[0-9\[]m))(?P<secret>"
    r"(?:sk-|[sr]k_(?:live|test)_|whsec_|gh[pousr]_|github_pat_|glpat-|gsk_|xox[a-z]-|xapp-|xai-|AIza|GOCSPX-|pypi-Ag"
    r"|AGE-SECRET-KEY-|LS0tLS1CRUdJTi)[\w-]{16,}"
    r"|(?:npm|hf)_[A-Za-z0-9]{30,}|A[KS]IA[A-Z0-9]{16}|(?:SG\.|ya29\.|eyJ)[\w.-]{30,})"
)
# "Bearer abc.def0123456789"
BEARER = re.compile(r"[Bb]earer (?P<secret>[\w.~+/=-]{16,})")
# "https://0123456789abcdef0123@github.com"
URL_TOKEN = re.compile(r"https?://(?P<secret>[\w-]{20,200})(?=@)")
# "sk-learn-experiments-2024", "user_profile_v2": a name that somebody chose
WORDS = re.compile(r"(?:(?:[a-z]{1,16}|\d{1,6}|v\d{1,3})[-_]){1,20}(?:[a-z]{1,16}|\d{1,6}|v\d{1,3})")

# "https://hooks.slack.com/services/T0/B0/x"
WEBHOOK = re.compile(r"(?:hooks\.slack\.com/services|discord\.com/api/webhooks)/(?P<secret>[\w/-]{8,})")
# "postgres://app:hunter2@db", also where a summary has cut it short, and not the port of "http://host:80?to=a@b"
URL_PASSWORD = re.compile(r"://[^\s:/@]{0,100}:(?!\d{1,5}[?…\"',])(?P<secret>[^\s/]{1,200})(?=@|…)")
# "…/report.pdf?sig=Zq7Zq7Zq7Zq7Zq7Zq7"
URL_SIGNATURE = re.compile(r"[?&](?:sig|key|X-Amz-Signature|X-Goog-Signature)=(?P<secret>[\w%+-]{20,})")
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

UNLESS_WORDS = (KNOWN_TOKEN, BEARER, URL_TOKEN, URL_SIGNATURE)
ALWAYS = (WEBHOOK, URL_PASSWORD, COMMAND_PASSWORD, STATED_PASSWORD, AUTHORIZATION, COOKIES)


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
