"""What the commands share: the options that come before them, and the settings that those make."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

import click

from supervisor.places import working_folder
from supervisor.settings.options import Options

if TYPE_CHECKING:
    from supervisor.settings.schema import Settings

# "5", "$2.50", ".5"
AMOUNT = r"\$?(\d{1,6}(?:\.\d{0,9})?|\.\d{1,9})"
# "30m" and "1.5h" in "1.5h 30m"
DURATION_PART = r"(\d{1,6}(?:\.\d{1,9})?) ?(d|h|min|m|s) ?"
UNIT_SECONDS = {"d": 86_400, "h": 3_600, "min": 60, "m": 60, "s": 1}


def parse_dollars(text: str) -> float:
    if not (match := re.fullmatch(AMOUNT, text)) or not float(match[1]):
        raise ValueError(f"{text!r} is not an amount of dollars above 0, such as 5 or 0.50.")
    return float(match[1])


def parse_duration(text: str) -> float:
    """Gives the duration in seconds."""
    seconds = sum(float(number) * UNIT_SECONDS[unit] for number, unit in re.findall(DURATION_PART, text))
    if re.sub(DURATION_PART, "", text) or seconds < 1:
        raise ValueError(f"{text!r} is not a duration of a second or more with its unit, such as 90s, 45m or 1h30m.")
    return seconds


def options_of(ctx: click.Context) -> Options:
    return ctx.find_object(Options) or Options()


def settings_of(ctx: click.Context) -> Settings:
    return options_of(ctx).load_settings(working_folder())[0]
