"""The one masker, through which passes all text that we store or send.

It knows a secret by its value where it can: from the environment, and from the project's `.env`-like files. Patterns
find the rest. Equal secrets get equal masks and different ones differ, so the rules judge masked text as they judged
the original.
"""

import hashlib
import json
import os
import re
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from enum import Enum
from itertools import filterfalse, takewhile
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

from supervisor.env_files import EnvFiles, assignments
from supervisor.files import locked, make_folder, read_bytes, replace_file
from supervisor.places import state_folder
from supervisor.secret_patterns import PLAIN, USUAL_WORDS, mask_patterns

MASK = "MASKED_"
LONGEST_TEXT = 40_000
KEPT_END = 16_000
# A secret that lies across a cut must be seen whole to be known.
CUT_MARGIN = 4_000
SHORTEST_VARIABLE = 12
SHORTEST_PASSWORD = 6
SHORTEST_ODD_PASSWORD = 4
SHORTEST_VALUE = 8
SHORTEST_PHRASE = 16
SHORTEST_END = 10
SALT_FILE = "masking/v1/salt"
SALT_BYTES = 16
FRESH_SECONDS = 0.02
"""The texts that are masked within this time share one look at the project's files."""

# Letters only: the rules take digits for times and ids, and would no longer tell two masks apart.
HEX_AS_LETTERS = str.maketrans("0123456789abcdef", "ghjkmnpqrstuvwxz")

# "MASKED_ghjkmnpq"
ANY_MASK = re.compile(rf"{MASK}[g-z]{{8}}")
# "ANTHROPIC_API_KEY", and with a suffix "GITHUB_TOKEN_2"
SECRET_VARIABLE = re.compile(r"(?i)(?:KEY|TOKEN|SECRET|PASSWORD|PASSWD|PASSPHRASE|_PASS|_PWD)(?P<suffix>[_\d]\w*)?$")
# "DB_PASSWORD", "DBPASS", "SMTP_PW", "CARD_PIN", and not "CACHE_BYPASS"
PASSWORD_VARIABLE = re.compile(r"(?i)(?:(?<!BY)PASS(?:WORD|WD|PHRASE)?|(?:^|_)(?:PWD?|PIN))$")
# "Zq7Zq7Zq7Zq7-Zq7Zq7Zq7=", and no address, path or "claude-sonnet-4-20250514"
KEY = re.compile(r"(?![/.])(?=.*[^\W_]{12})[\w+/=.-]{20,}")
# "$OTHER", "${HOST}/api", "$(cat key)"
REFERENCE = re.compile(r"\$[A-Z_]+$|\$[{(]")
# "\x1b[01;31m" and "\x1b[K" as grep and jq print them, and tput's "\x1b(B", also as JSON spells them
COLOUR = re.compile(r"(?:\x1b|\\u001b)(?:\[[\d;:]{0,32}[mK]|\(B)")


class Masker:
    """Replaces each secret with a mask. It may be used from several threads."""

    def __init__(self, environment: Mapping[str, str], folder: Path | None = None, salt: bytes = b"") -> None:
        """`folder` is where the agent works. Without the `salt`, a mask cannot be checked against a guess."""
        self._salt = salt or os.urandom(SALT_BYTES)
        self._folder = str(folder or "")
        self._files = EnvFiles(folder) if folder else None
        self._looked_at = -FRESH_SECONDS
        self._lock = threading.RLock()
        self._known: list[str] = []
        """The longest come first, since one may hold another. None is ever forgotten: an old key may still work."""
        self._add({value for name, value in environment.items() if _is_secret_variable(name, value)})

    def clean(self, text: str) -> str:
        """Masks a text, and cuts one that is longer than any rule reads."""
        self._look_at_files(unless_within=FRESH_SECONDS)
        return self._clean(text)

    def clean_whole(self, text: str) -> str:
        """Masks a text of any length."""
        self._look_at_files()
        return self._mask(text)

    def for_one_printing(self) -> Callable[[str], str]:
        """Gives `clean_whole` for many texts that are at hand, with one look at the project's files for them all."""
        self._look_at_files()
        return self._mask

    def clean_json(self, value: Any) -> Any:
        """Cleans every text in a value that is made of lists and dictionaries."""
        self._look_at_files()
        return _each_text(value, self._clean)

    def restore_json(self, value: Any) -> Any:
        """Puts back the secrets whose values are known, where a masker with the same salt has masked them."""
        self._look_at_files()
        secrets = {self._mask_of(secret): secret for secret in self._known}
        return _each_text(value, lambda text: ANY_MASK.sub(lambda mask: secrets.get(mask[0], mask[0]), text))

    def secrets_in(self, text: str) -> set[str]:
        """Gives what `clean` would mask in uncoloured text, for a caller that must keep the text's layout."""
        self._look_at_files(unless_within=FRESH_SECONDS)
        whole = {secret for secret in self._known if secret in text}
        cut = {start for start, _ in self._cut_secrets(text)}
        return whole | cut | set(self._ends_of_keys(text)) | _found_by_patterns(text)

    def count_known(self) -> int:
        """Gives a number that rises whenever a secret is learned, for a caller that remembers masked texts."""
        self._look_at_files(unless_within=FRESH_SECONDS)
        return len(self._known)

    def digest(self, text: str) -> str:
        """Gives eight letters that tell this text from another, and say nothing of it."""
        digest = hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=4, key=self._salt)
        return digest.hexdigest().translate(HEX_AS_LETTERS)

    def learn(self, env_text: str) -> None:
        """Learns the values in a text of the form of a `.env` file."""
        values = set()
        for name, value in assignments(env_text):
            # A value that is part of the folder's path is the project's name, and would hide every path.
            if _is_secret_value(name, value) and value not in self._folder:
                values.add(value)
            # The password in a database's address is also printed by itself.
            parts = {spelling for part in _found_by_patterns(value) for spelling in (part, unquote(part))}
            values |= {part for part in parts if _is_secret_value("SECRET", part)}
        self._add(values)

    def follow_file(self, path: str) -> None:
        """Learns the values in this `.env`-like file too, from now on."""
        if self._files:
            self._files.add(path)

    def search_project(self) -> None:
        """Finds even the deepest `.env`-like files now, for a caller that has only one thing to write."""
        if self._files:
            self._files.search_all()

    def _look_at_files(self, unless_within: float = 0.0) -> None:
        with self._lock:
            if self._files and time.monotonic() - self._looked_at >= unless_within:
                for text in self._files.changed_texts():
                    self.learn(text)
                self._looked_at = time.monotonic()

    def _add(self, values: set[str]) -> None:
        spellings = {spelling for value in values for spelling in _spellings(value)}
        with self._lock:
            self._known = sorted({*self._known, *spellings}, key=lambda secret: (-len(secret), secret))

    def _clean(self, text: str) -> str:
        if len(text) <= LONGEST_TEXT:
            return self._mask(text) if text else text
        head = self._mask(text[: KEPT_END + CUT_MARGIN])[:-CUT_MARGIN]
        tail = self._mask(text[-KEPT_END - CUT_MARGIN :])[CUT_MARGIN:]
        return f"{head}\n[cut {self.digest(text)}]\n{tail}"

    def _mask(self, text: str) -> str:
        """Colours can cut a secret in two or part it from its name, so text with a secret in it loses them."""
        uncoloured = COLOUR.sub("", text)
        masked = self._mask_uncoloured(uncoloured)
        if masked != uncoloured or uncoloured == text:
            return masked
        return self._mask_uncoloured(text)

    def _mask_uncoloured(self, text: str) -> str:
        present = [secret for secret in self._known if secret in text]
        # A single word goes last, since a pattern may need it to find another secret: "Authorization: Basic …"
        for secret in filterfalse(str.isalpha, present):
            text = text.replace(secret, self._mask_of(secret))
        for start, secret in self._cut_secrets(text):
            text = text.replace(f"{start}…", f"{self._mask_of(secret)}…")
        text = mask_patterns(text, self._mask_of)
        for end in sorted(self._ends_of_keys(text), key=len, reverse=True):
            text = text.replace(end, self._mask_of(end))
        for secret in filter(str.isalpha, present):
            text = text.replace(secret, self._mask_of(secret))
        return text

    def _cut_secrets(self, text: str) -> Iterator[tuple[str, str]]:
        """Yields the start of each known secret that a summary has cut short, with the whole of it."""
        for before in set(text.split("…")[:-1]):
            for secret in self._known:
                at = before.rfind(secret[:SHORTEST_PASSWORD], -len(secret))
                if at >= 0 and secret.startswith(before[at:]):
                    yield before[at:], secret

    def _ends_of_keys(self, text: str) -> Iterator[str]:
        """Yields what is left of a key that lacks its middle, as in pytest's output, or is partly off the screen."""
        for key in self._known:
            if (key[:SHORTEST_END] in text or key[-SHORTEST_END:] in text) and KEY.fullmatch(key):
                lengths = range(SHORTEST_END, len(key))
                starts = takewhile(text.__contains__, (key[:length] for length in lengths))
                ends = takewhile(text.__contains__, (key[-length:] for length in lengths))
                longest = (max(each, key=len, default="") for each in (starts, ends))
                yield from (end for end in longest if not PLAIN.fullmatch(end) and end not in self._folder)

    def _mask_of(self, secret: str) -> str:
        return secret if ANY_MASK.match(secret) else MASK + self.digest(secret)


def stored_salt() -> bytes:
    """Gives the salt that the user's sessions share, so that a resumed one knows the masks of the one before it."""
    path = state_folder() / SALT_FILE
    try:
        if not path.exists():
            with locked(make_folder(path.parent)):
                if not path.exists():
                    replace_file(path, os.urandom(SALT_BYTES))
        return read_bytes(path, SALT_BYTES)
    except OSError:
        return b""  # Each session then has a salt of its own, which is as safe.


def _is_secret_variable(name: str, value: str) -> bool:
    """Most of the environment is no secret, so the name decides."""
    found = SECRET_VARIABLE.search(name)
    if not found or len(value) < SHORTEST_VARIABLE or value.startswith(("/", "~")):
        return False
    return not (found["suffix"] and PLAIN.fullmatch(value))


def _is_secret_value(name: str, value: str) -> bool:
    """A value in a `.env` file is a secret, unless it is too short or too plain to be told from ordinary text."""
    is_a_common_word = f" {value.lower()} " in f"{USUAL_WORDS}password secret " or value.lower() in name.lower()
    is_plain = PLAIN.fullmatch(value) is not None
    if is_a_common_word or REFERENCE.match(value):
        return False
    if PASSWORD_VARIABLE.search(name) and not value.startswith(("/", "~/", "./")):
        return len(value) >= (SHORTEST_PASSWORD if is_plain else SHORTEST_ODD_PASSWORD)
    if len(value) < SHORTEST_PASSWORD:
        return False
    if not is_plain:
        return len(value) >= SHORTEST_VALUE or bool(SECRET_VARIABLE.search(name))
    if "/" in value:
        return False  # It is a path, or an address with no password in it.
    return len(value) >= SHORTEST_PHRASE or bool(SECRET_VARIABLE.search(name))


def _spellings(value: str) -> set[str]:
    """Gives a value as it stands, as JSON and Python print it, as it is in a URL, and with its spaces squeezed."""
    return {
        value,
        json.dumps(value)[1:-1],
        json.dumps(value, ensure_ascii=False)[1:-1],
        repr(value)[1:-1],
        quote(value, safe="", errors="replace"),
        " ".join(value.split()) or value,
    }


def _found_by_patterns(text: str) -> set[str]:
    found = set()

    def note(secret: str) -> str:
        found.add(secret)
        return secret

    mask_patterns(text, note)
    return found


def _each_text(value: Any, change: Callable[[str], str]) -> Any:
    """Keys, enumerations and the names of types are our own words, and a reader needs them as they are."""
    if isinstance(value, str):
        return value if isinstance(value, Enum) else change(value)
    if isinstance(value, list | tuple):
        return [_each_text(item, change) for item in value]
    if isinstance(value, dict):
        return {key: item if key == "type" else _each_text(item, change) for key, item in value.items()}
    return value
