"""The pane as an ordinary widget, as screenshots and Pilot use it."""

from supervisor.terminal.terminal import Terminal
from tests.ui.pane.host import LEFT, RIGHT, TOP, Host

SIZE = (40 + LEFT + RIGHT, 10 + TOP)


def shown(pane):
    return [pane.render_line(y).text.rstrip() for y in range(pane.size.height)]


async def test_a_screenshot_has_the_agents_text_and_colours():
    terminal = Terminal((80, 24))
    async with Host(terminal).run_test(size=SIZE) as pilot:
        await pilot.pause()
        terminal.feed(b"\x1b[38;2;1;2;3m[bold]coloured")
        await pilot.pause()
        picture = pilot.app.export_screenshot()
    assert terminal.size == (40, 10)
    assert "[bold]coloured" in picture
    assert "#010203" in picture


async def test_a_read_only_pane_follows_the_cursor_and_never_resizes():
    terminal = Terminal((100, 30))
    terminal.feed("".join(f"row {number}\r\n" for number in range(20)).encode())
    async with Host(terminal, read_only=True).run_test(size=SIZE) as pilot:
        await pilot.press("q")
        assert str(pilot.app.header.content) == "refused q"
        assert "row 19" in shown(pilot.app.pane)
    assert terminal.size == (100, 30)


async def test_the_scrollback_can_be_paged_under_a_dialog():
    terminal = Terminal((40, 10))
    terminal.feed("".join(f"row {number}\r\n" for number in range(30)).encode())
    async with Host(terminal).run_test(size=SIZE) as pilot:
        await pilot.press("ctrl+backslash")
        pilot.app.pane.scroll_page(-1)
        await pilot.pause()
        assert shown(pilot.app.pane)[0] == "row 13"
        assert str(pilot.app.header.content) == "back 8."
