"""Takes the usual secret shapes out of text, and cuts text that is longer than any rule reads.

Equal secrets get equal masks and different ones differ, so the rules judge masked text as they judged the original.
"""

import hashlib
import os
import re
from collections.abc import Mapping

MASK = "MASKED_"
LONGEST_TEXT = 40_000
KEPT_END = 16_000
# A secret that lies across a cut must be seen whole to be known.
CUT_MARGIN = 4_000
SHORTEST_VARIABLE = 12

# Letters only: the rules take digits for times and ids, and would no longer tell two masks apart.
HEX_AS_LETTERS = str.maketrans("0123456789abcdef", "ghjkmnpqrstuvwxz")

# "sk-ant-api03-…", "ghp_…", "AKIA…", a JSON web token. One may follow an escape such as "\n" or ESC[1m.
KNOWN_TOKEN = re.compile(
    r"(?=[sgrxAnphSye])(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=[0-9\[]m))(?P<secret>"
    r"(?:sk-|[sr]k_(?:live|test)_|gh[pousr]_|github_pat_|glpat-|gsk_|xox[a-z]-|xapp-|xai-|AIza|pypi-Ag)[\w-]{16,}"
    r"|(?:npm|hf)_[A-Za-z0-9]{30,}|A[KS]IA[A-Z0-9]{16}|(?:SG\.|ya29\.|eyJ)[\w.-]{30,})"
)
# "https://hooks.slack.com/services/T0/B0/x"
WEBHOOK = re.compile(r"(?:hooks\.slack\.com/services|discord\.com/api/webhooks)/(?P<secret>[\w/-]{8,})")
# "postgres://app:hunter2@db", also where a summary has cut it short
URL_PASSWORD = re.compile(r"://[^\s:/@]{0,100}:(?P<secret>[^\s/]{1,200})(?=@|…)")
# "curl -u app:hunter2"
CURL_PASSWORD = re.compile(r"curl [^\n|;&]{0,300}?(?:-u|--user) ['\"]?[^\s:]{1,100}:(?P<secret>[^\s'\"\\$]+)")
# "Authorization: Basic YTpi", "Bearer abc.def"
AUTHORIZATION = re.compile(
    r"(?:[Aa]uthorization[\\'\"]{0,2}[:=] ?[\\'\"]{0,2}(?i:basic|bearer|token) |[Bb]earer (?=[\w.~+/-]{16}))"
    r"(?P<secret>[\w.~+/=-]{4,})"
)
# "DB_PASSWORD=hunter2", '"apiKey": "abc123"', "--token abc123"
NAMED_VALUE = re.compile(
    r"(?i)(?=[psta_-])(?:(?P<name>pass(?:word|wd|phrase)|_pass|_pwd|secret|token|(?:api|access|private|account)[_-]?key"
    r"|_key)(?:_?key)?(?:_base)?[\\'\"]{0,2}(?P<link> {0,3}[:=] {0,3})|--(?:password|token|api-key|secret) )"
    r"(?:\\?(?P<quote>['\"])(?P<quoted>[^'\"\\\n]{4,})|(?P<bare>[^\s'\"\\,;&=:-][^\s'\"\\,;&]{3,}))"
)
# What stands where a value would, and is code: "get_token(user)", "$TOKEN", "AssertionError"
CODE = re.compile(r"^[$<{\[%]|^[\w.]{1,100}[(\[]|(?:Error|Exception):?$|^(?i:none|null|true|false)\W?$")
# "-----BEGIN RSA PRIVATE KEY-----" and what follows it, up to the closing line
PRIVATE_KEY = re.compile(r"PRIVATE KEY(?: BLOCK)?-----(?:(?!-----).){1,10000}", re.DOTALL)
# "MIIEowIBAAKCAQEA7bq9"
KEY_LINE = re.compile(r"(?<!\\)[A-Za-z0-9+/]{16,}={0,2}|[A-Za-z0-9+/]{2,15}={1,2}(?![\w=])")
# "ANTHROPIC_API_KEY"
SECRET_VARIABLE = re.compile(r"(?:KEY|TOKEN|SECRET|PASSWORD|PASSWD)$")
DIGIT = re.compile(r"\d")


class Masker:
    def __init__(self, environment: Mapping[str, str]) -> None:
        """The values of the environment's secret variables are masked wherever they stand."""
        # The salt is never stored, so a mask cannot be checked against a guess.
        self._salt = os.urandom(16)
        self._known = [
            value
            for name, value in environment.items()
            if SECRET_VARIABLE.search(name) and len(value) >= SHORTEST_VARIABLE and not value.startswith(("/", "~"))
        ]

    def clean(self, text: str) -> str:
        if len(text) <= LONGEST_TEXT:
            return self._mask(text) if text else text
        head = self._mask(text[: KEPT_END + CUT_MARGIN])[:-CUT_MARGIN]
        tail = self._mask(text[-KEPT_END - CUT_MARGIN :])[CUT_MARGIN:]
        return f"{head}\n[cut {self._digest(text)}]\n{tail}"

    def _mask(self, text: str) -> str:
        for secret in self._known:
            if secret in text:
                text = text.replace(secret, self._mask_of(secret))
        text = PRIVATE_KEY.sub(lambda key: KEY_LINE.sub(lambda line: self._mask_of(line[0]), key[0]), text)
        for shape in (KNOWN_TOKEN, WEBHOOK, URL_PASSWORD, CURL_PASSWORD, AUTHORIZATION):
            text = shape.sub(lambda match: self._with_mask(match, "secret"), text)
        return NAMED_VALUE.sub(self._mask_named_value, text)

    def _mask_named_value(self, match: re.Match[str]) -> str:
        group = "quoted" if match["quote"] else "bare"
        return self._with_mask(match, group) if _is_secret(match, match[group]) else match[0]

    def _with_mask(self, match: re.Match[str], group: str) -> str:
        """The secret is the end of the match."""
        return match.string[match.start() : match.start(group)] + self._mask_of(match[group])

    def _mask_of(self, secret: str) -> str:
        return secret if secret.startswith(MASK) else MASK + self._digest(secret)

    def _digest(self, text: str) -> str:
        digest = hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=4, salt=self._salt)
        return digest.hexdigest().translate(HEX_AS_LETTERS)


def _is_secret(match: re.Match[str], value: str) -> bool:
    """Programs speak of tokens and keys all the time, so those need more to count than a password does."""
    name = (match["name"] or "").lower()
    if value.startswith(("$", "{")) or (not match["quote"] and CODE.search(value)):
        return False
    if name == "_key":
        return len(value) >= 16 and DIGIT.search(value) is not None
    is_assigned = match["quote"] or match["link"] in ("=", None)
    return bool(is_assigned or (len(value) >= 6 and (name != "token" or DIGIT.search(value))))
