"""Works out what a rewind does to git's index, so that the next commit holds nothing that was taken back."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from supervisor.workspace.repository import IndexEntry, Repository
from supervisor.workspace.undo.log import Staging
from supervisor.workspace.undo.plan import repositories_of
from supervisor.workspace.undo.steps import Action, UndoStep, name_in
from supervisor.workspace.versions import is_within


def staging_steps(folder: str, stagings: Iterable[Staging], files: Sequence[UndoStep]) -> list[UndoStep]:
    """Takes back what the agent staged, and unstages the content that a file's own step takes back."""
    file_steps = {step.path: step for step in files if step.can_rewind or step.action is Action.UNSURE}
    renames = [step for step in file_steps.values() if step.old_path]
    tops = {repository.top for repository in repositories_of(file_steps.values())}
    chains: dict[str, list[Staging]] = defaultdict(list)
    for staging in stagings:
        chains[staging.path].append(staging)
        tops.add(staging.top)
    steps = []
    for top in sorted(tops):
        for path, entry in Repository(top).staged().items():
            file_step = file_steps.get(path)
            earlier = _earlier_entry(entry, chains[path], file_step)
            if earlier != entry.staged:
                step = UndoStep(name_in(folder, path), top, path, None, None, Action.UNSTAGE)
                goes_with = _goes_with(path, file_step, renames, is_agents=bool(chains[path]))
                steps.append(replace(step, entries=(earlier, entry.staged), goes_with=goes_with))
    return steps


def _earlier_entry(entry: IndexEntry, chain: Sequence[Staging], file_step: UndoStep | None) -> str:
    """The way back stops at the last commit, since going past it would stage that commit's reversal."""
    earlier = entry.staged
    for staging in reversed(chain):
        if staging.after == earlier and earlier != entry.committed:
            earlier = staging.before
    holds_rewound_content = file_step and file_step.after and entry.staged.endswith(file_step.after.digest)
    return entry.committed if earlier == entry.staged and holds_rewound_content else earlier


def _goes_with(
    path: str, file_step: UndoStep | None, renames: Sequence[UndoStep], *, is_agents: bool
) -> tuple[str, ...]:
    """Gives the steps that an entry follows. With none, it is listed by itself."""
    if around := [each.path for each in renames if is_within(path, each.path) or is_within(path, each.old_path)]:
        return tuple(around)
    if file_step and (file_step.can_rewind or not is_agents):
        return (file_step.path,)
    return ()
