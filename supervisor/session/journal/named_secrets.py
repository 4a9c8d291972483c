"""Secrets that are known by the name they are given to. Code and error messages use the same names all the time."""

import re

from supervisor.session.journal.secret_shapes import WORDS, Mask

# "DB_PASSWORD=hunter2", '"apiKey": "abc123"', 'password: str = "abc123"', "'secret' => 'abc123'", "--token abc123"
NAMED_VALUE = re.compile(
    r"(?i)(?=[psta_;-])(?:(?P<name>pass(?:word|phrase)|(?<!/)passwd|_pass|[_;]pwd|secret|token"
    r"|(?:api|access|private|account)[_-]?key|_key)(?:_?key)?(?:_base)?(?:[\\'\"]{1,2}\]?)?"
    r"(?P<link>: ?str(?:ing)? ?= ?| {0,3}(?:=>|:=|[:=]) {0,3})|--(?:password|token|api-key) )"
    r"(?:\\?\"(?P<double>[^\s\"\\),;][^\"\\\n]{3,})|'(?P<single>[^\s'\"\\),;][^'\"\\\n]{3,})"
    r"|(?P<bare>[^\s'\"`\\,;&=:>-][^\s'\"`\\,;&]{3,}))"
)
# Stands for a value, however it is quoted: "${TOKEN}", "$TOKEN", "<your key>", "[PAD]", "****", "/run/secrets/db"
PLACEHOLDER = re.compile(r"\$[{(]|\$[A-Za-z_]+$|\$[A-Z_][A-Z_\d]*\b|[<{\[]|%[s(]|\*+$|[~.]{0,2}/[a-z.][a-z\d_.-]*/")
# "This field is required."
MESSAGE = re.compile(r" (?:is|are|must|should|not|cannot) ")
# "get_token(user)", "Optional[str]", "self.token", "AssertionError", "None"
EXPRESSION = re.compile(
    r"[\w.:]{1,100}[(\[]|[A-Za-z_]{1,30}(?:\??\.[A-Za-z_]{1,40}\d?){1,8}!?$|\w{0,100}(?:Error|Exception)$"
    r"|(?i:none|null|undefined|true|false)$"
)
# "swordfish", "user_input", and not "hunter2"
IDENTIFIER = re.compile(r"[A-Za-z_]{1,30}")
# "password", "new_password", "apiKey", and not "supersecret"
SECRETS_NAME = re.compile(r"(?:(?:^|_)(?i:password|secret|token|key)|[a-z](?:Password|Secret|Token|Key))$")
# "4096", "100/100"
COUNT = re.compile(r"[\d./%]{1,7}")
DIGIT = re.compile(r"\d")
# Types, and what programs say after a colon.
USUAL_WORDS = (
    " string secretstr bytes text boolean number unknown await async self this optional required requires missing"
    " invalid expired empty failed passed skipped error permission cannot please provide expected value must "
)
CLOSING = ")]}:.…"
LONG_ENOUGH_FOR_A_KEY = 16


def mask_named_values(text: str, mask: Mask) -> str:
    def masked(match: re.Match[str]) -> str:
        whole = match["double"] or match["single"] or match["bare"]
        value = whole.rstrip(CLOSING) if match["bare"] else whole
        if not value or not _is_secret(match, value):
            return match[0]
        return match[0].removesuffix(whole) + mask(value) + whole.removeprefix(value)

    return NAMED_VALUE.sub(masked, text)


def _is_secret(match: re.Match[str], value: str) -> bool:
    name = match["name"] or ""
    if PLACEHOLDER.match(value) or MESSAGE.search(value) or (match["bare"] and EXPRESSION.match(value)):
        return False
    if name.lower() == "_key":
        return len(value) >= LONG_ENOUGH_FOR_A_KEY and bool(DIGIT.search(value)) and not WORDS.fullmatch(value)
    if name.lower() in ("token", "_pass") and COUNT.fullmatch(value):
        return False
    is_variable = name.isupper() and match["link"] == "="
    if is_variable or not IDENTIFIER.fullmatch(value):
        return True
    if match["bare"] and _is_code_or_prose(match, value):
        return False
    # A parser's tokens are words too.
    return name.lower() != "token" or len(value) >= LONG_ENOUGH_FOR_A_KEY


def _is_code_or_prose(match: re.Match[str], word: str) -> bool:
    is_an_argument = match.string.startswith((",", ")"), match.start("bare") + len(word))
    link = match["link"] or ""
    is_another_variable = (":" not in link and bool(SECRETS_NAME.search(word))) or (link == " = " and "_" in word)
    return is_an_argument or is_another_variable or f" {word.lower()} " in USUAL_WORDS
