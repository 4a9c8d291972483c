"""Masks what a fresh start would send for the page, and puts the secrets back into what the user has edited there."""

import hashlib
import os
import re
from dataclasses import replace

from starlette.exceptions import HTTPException

from supervisor.core.events import Direction
from supervisor.masking import MASK, Masker
from supervisor.view.snapshot import Brief

# "MASKED_9f2c41d0", or what an edit has left of it
ANY_MASK = re.compile(rf"{MASK}[0-9a-z]{{0,8}}")


class BriefMasks:
    """Gives a secret the same mask for as long as the server runs, so that an edit can be sent much later."""

    def __init__(self) -> None:
        self._salt = os.urandom(16)

    def hide(self, brief: Brief, masker: Masker) -> Brief:
        masks = self._masks(brief, masker)
        if not masks:
            return brief
        # The longest comes first, since one secret may hold another.
        secret = re.compile("|".join(map(re.escape, sorted(masks, key=len, reverse=True))))
        message, background = (
            secret.sub(lambda found: masks[found[0]], text) for text in (brief.message, brief.background)
        )
        also = f"{brief.also} Each {MASK}… is sent as the value that it hides."
        return replace(brief, message=message, background=background, also=also.strip())

    def restore(self, edited: Direction, brief: Brief, masker: Masker) -> Direction:
        """Refuses a mask that stands for nothing in the brief, which the agent would take for the value."""
        secrets = {mask: secret for secret, mask in self._masks(brief, masker).items()}

        def unmasked(found: re.Match[str]) -> str:
            if found[0] in secrets:
                return secrets[found[0]]
            if found[0] in ANY_MASK.findall(f"{brief.message}\n{brief.background}"):
                return found[0]  # The user wrote it so themselves.
            raise HTTPException(409, f"{found[0]} hides no value that is known here. Replace it, or undo your edits.")

        message, background = (text and ANY_MASK.sub(unmasked, text) for text in (edited.message, edited.background))
        return replace(edited, message=message, background=background)

    def _masks(self, brief: Brief, masker: Masker) -> dict[str, str]:
        secrets = masker.secrets_in(brief.message) | masker.secrets_in(brief.background)
        return {
            each: MASK + hashlib.blake2b(each.encode(), digest_size=4, key=self._salt).hexdigest() for each in secrets
        }
