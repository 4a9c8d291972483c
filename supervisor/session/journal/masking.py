"""Takes the usual secrets out of text, and cuts text that is longer than any rule reads.

Equal secrets get equal masks and different ones differ, so the rules judge masked text as they judged the original.
"""

import hashlib
import os
import re
from collections.abc import Mapping

from supervisor.session.journal.named_secrets import mask_named_values
from supervisor.session.journal.secret_shapes import mask_shapes

MASK = "MASKED_"
LONGEST_TEXT = 40_000
KEPT_END = 16_000
# A secret that lies across a cut must be seen whole to be known.
CUT_MARGIN = 4_000
SHORTEST_VARIABLE = 12

# Letters only: the rules take digits for times and ids, and would no longer tell two masks apart.
HEX_AS_LETTERS = str.maketrans("0123456789abcdef", "ghjkmnpqrstuvwxz")

# "ANTHROPIC_API_KEY"
SECRET_VARIABLE = re.compile(r"(?:KEY|TOKEN|SECRET|PASSWORD|PASSWD|_PASS)$")
# "Zq7Zq7Zq7Z" in "deploy Zq7Zq7Zq7Z…", which a summary has cut short
CUT_WORD = re.compile(r"(?<![\w+/-])[\w+/-]{8,200}(?=…)")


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
        if self._known and "…" in text:
            text = CUT_WORD.sub(self._mask_start_of_known, text)
        return mask_named_values(mask_shapes(text, self._mask_of), self._mask_of)

    def _mask_start_of_known(self, word: re.Match[str]) -> str:
        return next((self._mask_of(secret) for secret in self._known if secret.startswith(word[0])), word[0])

    def _mask_of(self, secret: str) -> str:
        return secret if secret.startswith(MASK) else MASK + self._digest(secret)

    def _digest(self, text: str) -> str:
        digest = hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=4, salt=self._salt)
        return digest.hexdigest().translate(HEX_AS_LETTERS)
