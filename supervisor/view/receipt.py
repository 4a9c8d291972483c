"""Words a receipt, in one line and in sections. It gives facts, and passes no judgement on them."""

from dataclasses import replace

from supervisor.core.receipt.facts import ChangedFile, CheckResult, CheckRun, Receipt
from supervisor.core.spend import dollars, working_time
from supervisor.core.text import counted, file_name, one_line
from supervisor.view.report import Form, Item, Section

NOT_KNOWN = "not known"
MOST_FILES = 40
CHECKS_IN_A_LINE = 2


def receipt_line(receipt: Receipt) -> str:
    """Gives the receipt in one line, with what matters most first, since a narrow place cuts off its end."""
    parts = [
        f"error: {one_line(receipt.error, 80)}" if receipt.error else "",
        *_checks_in_a_line(receipt),
        running_words(receipt),
        changes_words(receipt),
        _commits_words(receipt) if receipt.commits else "",
        changed_tests_words(receipt),
        f"{counted(len(receipt.dependencies), 'package')} {_added(receipt)}" if receipt.dependencies else "",
        counted(len(receipt.flags), "flag") if receipt.flags else "",
    ]
    return " · ".join(filter(None, parts))


def check_words(check: CheckRun) -> str:
    """Says how a check ended, and what has changed since: "48 passed, 2 edits since"."""
    result = (check.detail or str(check.result)) + (", then rerun with unknown result" if check.was_rerun else "")
    if check.edits_since is None:
        return f"{result}, files may have changed since"
    if not check.edits_since:
        return result
    return f"{result}, {'at least ' if check.may_have_more_edits else ''}{counted(check.edits_since, 'edit')} since"


def edited_words(check: CheckRun) -> str:
    """Names the files that were edited since a check, so that a person can tell a note from code: "(README.md)"."""
    return f"({', '.join(map(file_name, check.edited))})" if check.edited else ""


def worst_first(receipt: Receipt) -> list[CheckRun]:
    """Sorts the failed before the stale and the stale before the fresh, and each of these from the latest."""
    latest_first = reversed(receipt.checks)
    return sorted(latest_first, key=lambda check: (check.result is CheckResult.PASSED, check.is_green_and_fresh))


def running_words(receipt: Receipt) -> str:
    return f"{counted(len(receipt.running), 'command')} {_running(receipt)}" if receipt.running else ""


def changed_tests_words(receipt: Receipt) -> str:
    return f"{counted(len(receipt.changed_tests), 'test')} skipped or deleted" if receipt.changed_tests else ""


def changes_words(receipt: Receipt) -> str:
    """Counts the changed files, and their lines added and removed if those of each file are known."""
    if receipt.files is None:
        return f"changes {NOT_KNOWN}"
    # After the end of a session, nothing measures how much of a file's change a rewind has left.
    if rewound := [file for file in receipt.files if file.was_rewound and file.added is None]:
        rest = tuple(file for file in receipt.files if file not in rewound)
        words = f"{counted(len(rewound), 'file')} rewound"
        return f"{changes_words(replace(receipt, files=rest))}, and {words}" if rest else words
    files = [file for file in receipt.files if not file.is_unsure]
    unsure = len(receipt.files) - len(files)
    if not files and unsure:
        return f"{counted(unsure, 'file')} changed, perhaps not by the agent"
    if not files and receipt.files_are_partial:
        return "no edits seen"
    if not files:
        return "no new edits" if receipt.commits else "no files changed"  # Its commits hold earlier changes.
    words = counted(len(files), "file") + (" seen" if receipt.files_are_partial else "")
    if all(file.added is not None for file in files):
        words += ", " + _lines(sum(file.added or 0 for file in files), sum(file.removed or 0 for file in files))
    return f"{words}, and {unsure} unsure" if unsure else words


def file_words(file: ChangedFile) -> str:
    """Gives the lines added to a file and removed from it, or nothing where they are not known."""
    return "" if file.added is None else _lines(file.added, file.removed or 0)


def receipt_sections(receipt: Receipt) -> list[Section]:
    """Gives the sections that have something to say, in the order in which they are read."""
    found = [
        _section("Request", Form.TEXT, receipt.request),
        _section("Stopped on an error", Form.TEXT, receipt.error),
        _checks_section(receipt),
        _changes_section(receipt),
        _section(
            "Commits (there may be more)" if receipt.commits_are_partial else "Commits", Form.LIST, *receipt.commits
        ),
        _section("Tests skipped or deleted", Form.LIST, *receipt.changed_tests),
        _section(f"Packages {_added(receipt)}", Form.TEXT, ", ".join(receipt.dependencies)),
        _section("Flags", Form.LIST, *(flag.summary for flag in receipt.flags)),
        _section(_running(receipt).capitalize(), Form.LIST, *receipt.running),
        _section("Cost and time", Form.TEXT, _spent(receipt)),
        _section("The agent's last words", Form.QUOTE, receipt.last_words),
    ]
    return [section for section in found if section.items]


def _commits_words(receipt: Receipt) -> str:
    return ("at least " if receipt.commits_are_partial else "") + counted(len(receipt.commits), "commit")


def _running(receipt: Receipt) -> str:
    return "perhaps still running" if receipt.running_is_unsure else "left running"


def _added(receipt: Receipt) -> str:
    """Only the project's manifests can tell a new package from a newer one, and a transcript has none."""
    return "added or updated" if receipt.files_are_partial else "added"


def _checks_in_a_line(receipt: Receipt) -> list[str]:
    parts = [f"{one_line(check.name or check.command, 24)}: {check_words(check)}" for check in worst_first(receipt)]
    if len(parts) > CHECKS_IN_A_LINE:
        parts[CHECKS_IN_A_LINE:] = [counted(len(parts) - CHECKS_IN_A_LINE, "more check")]
    if receipt.unread_checks:
        parts.append(f"{counted(len(receipt.unread_checks), 'check')} with unknown result")
    if not parts and receipt.files and receipt.sees_calls:
        return ["no check seen"]
    return parts


def _checks_section(receipt: Receipt) -> Section:
    lines = [_check_line(check) for check in worst_first(receipt)]
    lines += [f"? {command}: result {NOT_KNOWN}" for command in receipt.unread_checks]
    if lines:
        return _section("Checks", Form.LIST, *lines)
    return _section(
        "Checks", Form.TEXT, "no test, build, lint or type check was recognised" if receipt.sees_calls else NOT_KNOWN
    )


def _check_mark(check: CheckRun) -> str:
    """Only a check that passed after the last edit earns the tick."""
    if check.result is CheckResult.FAILED:
        return "✗"
    return "✓" if check.is_green_and_fresh else "~"


def _check_line(check: CheckRun) -> str:
    when = "; it ran before this request" if check.is_earlier else ""
    words = " ".join(filter(None, [check_words(check), edited_words(check)]))
    return f"{_check_mark(check)} {check.command}: {words}{when}"


def _changes_section(receipt: Receipt) -> Section:
    if receipt.files is None:
        return _section("Changes", Form.TEXT, NOT_KNOWN)
    caveat = "commands, subagents or other tools may have changed more" if receipt.files_are_partial else ""
    if not receipt.files:
        return _section("Changes", Form.TEXT, "; ".join(filter(None, [changes_words(receipt), caveat])))
    lines = [_file_line(file) for file in receipt.files[:MOST_FILES]]
    if len(receipt.files) > MOST_FILES:
        lines.append(f"and {len(receipt.files) - MOST_FILES:,} more")
    return _section(f"Changes ({'; '.join(filter(None, [changes_words(receipt), caveat]))})", Form.LIST, *lines)


def _file_line(file: ChangedFile) -> str:
    doubt = "(perhaps not by the agent)" if file.is_unsure else ""
    return "  ".join(filter(None, [file.path, file_words(file), doubt, "(rewound)" if file.was_rewound else ""]))


def _spent(receipt: Receipt) -> str:
    cost = dollars(receipt.cost_usd, receipt.cost_is_partial)
    time = "" if receipt.seconds is None else f"{working_time(receipt.seconds)} at work"
    return ", ".join(filter(None, ["" if cost == "?" else cost, time]))


def _lines(added: int, removed: int) -> str:
    return f"+{added:,} −{removed:,}"


def _section(heading: str, form: Form, *texts: str) -> Section:
    return Section(heading, form, tuple(Item(text) for text in texts if text))
