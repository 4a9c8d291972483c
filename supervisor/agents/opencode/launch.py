"""opencode's arguments and environment: which kind of run they ask for, and how our plugin joins the user's."""

import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from supervisor.agents.hooks.starter import HookedStarter
from supervisor.agents.programs import (
    BY_HAND_ONLY,
    InstalledAgent,
    before_separator,
    first_word,
    flags_in,
    parse_loose_json,
    remembered_output,
    version_in,
)
from supervisor.agents.starter import Launch
from supervisor.errors import UserError

PLUGIN = Path(__file__).with_name("plugin")
CONFIG_VARIABLE = "OPENCODE_CONFIG_CONTENT"
ENDPOINT_VARIABLE = "SUPERVISE_OPENCODE_ENDPOINT"
STANDALONE = "--standalone"

HEADLESS_COMMANDS = ("run", "acp", "serve", "web")
OTHER_COMMANDS = (
    "agent api auth completion db debug export import mcp models pair plug plugin providers reload service session "
    "stats uninstall update upgrade"
)
TAKE_A_VALUE = "--server --session -s --prompt --log-level --completions --port --hostname --model -m --agent"

ELSEWHERE = "this opencode runs its turns on another server, where they cannot be followed"


class OpencodeStarter(HookedStarter):
    """Starts opencode, V1 or V2."""

    is_v2 = True

    def is_headless(self, args: Sequence[str]) -> bool:
        return subcommand(args) in HEADLESS_COMMANDS

    def only_prints_about_itself(self, args: Sequence[str]) -> bool:
        about_itself = {"-h", "--help", "-v", "--version", "--completions"}
        return subcommand(args) in OTHER_COMMANDS.split() or bool(flags_in(args) & about_itself)

    def obstacle_to_hooks(self, launch: Launch) -> str:
        return ELSEWHERE if runs_elsewhere(launch.argv[1:]) else ""

    def add_hooks(self, launch: Launch, folder: Path) -> Launch:
        self.is_v2 = version_in(remembered_output(launch.argv[0], "--version", launch.env)) >= (2,)
        return with_plugin(launch, self.endpoint.address_file, is_v2=self.is_v2)


def subcommand(args: Sequence[str]) -> str:
    return first_word(args, TAKE_A_VALUE.split())[1]


def runs_elsewhere(args: Sequence[str]) -> bool:
    return subcommand(args) == "attach" or bool(flags_in(args) & {"--server", "--attach"})


def data_folder(env: Mapping[str, str]) -> Path | None:
    folder = Path(env.get("XDG_DATA_HOME") or Path(env.get("HOME", ""), ".local", "share"), "opencode")
    return folder if folder.is_absolute() else None


def with_plugin(launch: Launch, address_file: Path, *, is_v2: bool) -> Launch:
    program, *args = launch.argv
    key, plugin = ("plugins", PLUGIN) if is_v2 else ("plugin", PLUGIN / "v1.js")
    config = _config_with(launch.env.get(CONFIG_VARIABLE, ""), key, plugin.as_uri())
    # V2 would otherwise run its turns in a shared service, which has not loaded the plugin.
    if is_v2 and STANDALONE not in flags_in(args) and subcommand(args) not in ("serve", "acp"):
        args.insert(len(before_separator(args)), STANDALONE)
    env = {**launch.env, CONFIG_VARIABLE: config, ENDPOINT_VARIABLE: str(address_file)}
    return Launch([program, *args], env, launch.cwd)


def _config_with(theirs: str, key: str, plugin: str) -> str:
    config = parse_loose_json(theirs) if theirs.strip() else {}
    # V2 reads V1's list too, but only while there is none of its own.
    plugins = config.get(key, config.get("plugin", [])) if isinstance(config, dict) else None
    if not isinstance(config, dict) or not isinstance(plugins, list):
        raise UserError(f"{CONFIG_VARIABLE} must be a JSON object, with any plugins in a list. Mend it or unset it.")
    return json.dumps({**config, key: plugins if plugin in plugins else [*plugins, plugin]}, ensure_ascii=False)


def obstacles(install: InstalledAgent) -> Iterator[str]:
    """For `supervise doctor`."""
    if install.env.get("OPENCODE_PURE", "").lower() in ("1", "true"):
        yield f"OPENCODE_PURE switches plugins off, {BY_HAND_ONLY}."
    theirs = install.env.get(CONFIG_VARIABLE, "")
    if theirs.strip() and not isinstance(parse_loose_json(theirs), dict):
        yield "OPENCODE_CONFIG_CONTENT is not a JSON object, so our plugin cannot join it."
