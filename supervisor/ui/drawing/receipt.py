"""Draws a receipt: its checks and changes for the panel and the footer, and all of it for its dialog."""

from collections import Counter
from functools import lru_cache

from rich.cells import cell_len
from textual.content import Content

from supervisor.core.receipt.facts import ChangedFile, CheckResult, CheckRun, Receipt
from supervisor.core.text import counted
from supervisor.ui.drawing.text import (
    BLANK,
    Rows,
    behind_bar,
    first_rows,
    fit,
    indented,
    label,
    muted,
    one_line,
    paragraphs,
    prose,
    spaced,
    spread,
    styled,
    wrapped,
)
from supervisor.view.receipt import (
    NOT_KNOWN,
    changed_tests_words,
    changes_words,
    check_words,
    edited_words,
    file_words,
    receipt_sections,
    running_words,
    worst_first,
)
from supervisor.view.report import Form, Section

LONGEST_NAME = 24
AIRY_FROM = 30
MOST_LISTED = 40


@lru_cache(maxsize=4)
def checks_panel(receipt: Receipt, width: int, most: int) -> Rows:
    """Draws at most `most` checks, beginning with those that need a look."""
    names = Counter(check.name for check in receipt.checks)
    checks = worst_first(receipt)
    rows = [row for check in checks[:most] for row in _check(check, names[check.name] > 1, width)]
    rows += [muted(f"and {len(checks) - most:,} more")] if len(checks) > most else []
    rows += [fit(each, width) for each in _unread_in_brief(receipt)]
    beside = [fit(muted(words), width) for words in (changed_tests_words(receipt), running_words(receipt)) if words]
    return [*(rows or [muted("none seen" if receipt.sees_calls else NOT_KNOWN)]), *beside]


@lru_cache(maxsize=4)
def changes_panel(receipt: Receipt, whole_session: Receipt, width: int, most: int) -> Rows:
    """Draws the `most` largest changes since the user's last message, and then counts the rest."""
    if receipt.files is None:
        return [muted(NOT_KNOWN)]
    files = sorted(receipt.files, key=lambda file: (file.is_unsure, -(file.added or 0) - (file.removed or 0)))
    rest = [
        f"and {len(files) - most:,} more" if len(files) > most else "",
        counted(len(receipt.commits), "commit") if receipt.commits else "",
    ]
    total, session_total = changes_words(receipt), changes_words(whole_session)
    notes = [" · ".join(filter(None, rest)), f"session: {session_total}" if session_total != total else ""]
    return [
        *wrapped(Content(total) if files else muted(total), width),
        *(_file(file, width) for file in files[:most]),
        *(fit(muted(note), width) for note in notes if note),
    ]


@lru_cache(maxsize=4)
def checks_in_brief(receipt: Receipt) -> list[Content]:
    """Gives a few words on each check, beginning with those that need a look."""
    return [
        spaced([_mark(check), label(check.name or check.command, LONGEST_NAME), _result(check)], 1)
        for check in worst_first(receipt)
    ] + _unread_in_brief(receipt)


@lru_cache(maxsize=1)
def receipt_page(receipt: Receipt, width: int, height: int) -> Rows:
    """Draws every section. In a low window that would scroll, it leaves out the blank rows and more of the request."""
    sections = receipt_sections(receipt)
    airy = [BLANK, *paragraphs(_section(section, receipt, width, request_rows=4) for section in sections)]
    if len(airy) <= height or height >= AIRY_FROM:
        return airy
    return [row for section in sections for row in _section(section, receipt, width, request_rows=2)]


def _section(section: Section, receipt: Receipt, width: int, request_rows: int) -> Rows:
    title, _, remark = section.heading.removesuffix(")").partition(" (")
    heading = spaced([styled(title, "bold $accent"), Content(remark)], 2)
    first = section.items[0].text
    if title == "Request":
        return first_rows(indented(heading + "  ", prose(one_line(first, 1000)), width), request_rows, width)
    if section.form is Form.TEXT:
        return indented(heading + "  ", prose(one_line(first, 1000)), width)
    if section.form is Form.QUOTE:
        rows = behind_bar(prose(first.strip()), width)
    elif title == "Checks":
        rows = _all_checks(receipt, width)
    elif title == "Changes":
        rows = _all_files(receipt, width)
    else:
        rows = [row for item in section.items for row in indented(muted("- "), prose(one_line(item.text)), width)]
    return [*wrapped(heading, width), *rows]


def _all_checks(receipt: Receipt, width: int) -> Rows:
    rows: Rows = []
    for check in worst_first(receipt):
        when = muted("(ran earlier)") if check.is_earlier else BLANK
        result = spaced([_result(check), muted(one_line(edited_words(check)))], 1)
        rows += indented(_mark(check) + " ", spaced([Content(one_line(check.command)), result, when], 2), width)
    for command in receipt.unread_checks:
        rows += indented(muted("? "), spaced([Content(one_line(command)), muted("result not known")], 2), width)
    return rows


def _all_files(receipt: Receipt, width: int) -> Rows:
    files = receipt.files or ()
    more = [muted(f"  and {len(files) - MOST_LISTED:,} more")] if len(files) > MOST_LISTED else []
    widest = max(cell_len(one_line(file.path)) + _file_facts(file).cell_length for file in files[:MOST_LISTED])
    row_width = min(width - 2, widest + 4)
    return [*(_file(file, row_width).pad_left(2) for file in files[:MOST_LISTED]), *more]


def _unread_in_brief(receipt: Receipt) -> list[Content]:
    count = len(receipt.unread_checks)
    return [muted(f"? {counted(count, 'check')} with unknown result")] if count else []


def _check(check: CheckRun, shares_its_name: bool, width: int) -> Rows:
    """Puts the result beside the name where it fits, and else below it."""
    name = check.command if shares_its_name else check.name or check.command
    lead, result = _mark(check) + " " + label(name, width - 2), _result(check)
    if lead.cell_length + 2 + result.cell_length <= width:
        return [spread(lead, result, width)]
    return [lead, *indented(Content("  "), result, width)]


def _mark(check: CheckRun) -> Content:
    """Only a check that passed after the last edit earns the tick."""
    if check.result is CheckResult.FAILED:
        return styled("✗", "$error")
    return styled("✓", "$success") if check.is_green_and_fresh else styled("~", "bold $warning")


def _result(check: CheckRun) -> Content:
    words = one_line(check_words(check))
    if check.result is CheckResult.FAILED:
        return styled(words, "$error")
    return muted(words) if check.is_green_and_fresh else styled(words, "$warning")


def _file(file: ChangedFile, width: int) -> Content:
    """Shows a path from its end, with its folders muted, and its lines at the far edge."""
    facts = _file_facts(file)
    path, room = one_line(file.path, 4096), max(2, width - facts.cell_length - 2)
    if len(path) > room:
        tail = path[1 - room :]
        path = "…" + tail[max(0, tail.find("/")) :]
    folder, slash, name = path.rpartition("/")
    return spread(muted(folder + slash) + name, facts, width)


def _file_facts(file: ChangedFile) -> Content:
    added, _, removed = file_words(file).partition(" ")
    facts = [
        muted("unsure") if file.is_unsure else BLANK,
        muted("rewound") if file.was_rewound else BLANK,
        styled(added, "$success") if file.added else BLANK,
        styled(removed, "$error") if file.removed else BLANK,
    ]
    return spaced(facts, 1)
