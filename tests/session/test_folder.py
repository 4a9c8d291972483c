import os
import tempfile

from supervisor.host.folder import running_folder
from supervisor.places import state_folder
from tests.support.dialogs import wait_for_report
from tests.support.user import LOOP


def test_hooks_go_on_when_the_system_deletes_temporary_files(user):
    (user.home / ".claude").mkdir()
    (user.home / ".claude" / "settings.json").write_text('{"sandbox": {"enabled": true}}')  # Hooks are then commands.
    wait_for_report(user.start(lines=['system find "$TMPDIR" -type f -delete', *LOOP]))


def test_a_folder_left_by_a_power_cut_is_removed_and_an_old_one_in_use_is_not():
    with running_folder() as in_use:
        (abandoned := in_use.with_name("supervise-abandoned")).mkdir()
        for folder in (in_use, abandoned):
            os.utime(folder, (0, 0))
        with running_folder() as new:
            assert set(in_use.parent.iterdir()) == {in_use, new}
    assert not list(in_use.parent.iterdir())


def test_the_temporary_folder_stands_in_for_a_state_folder_that_cannot_be_written():
    state_folder().parent.mkdir(parents=True)
    state_folder().touch()
    with running_folder() as folder:
        assert folder.parent.samefile(tempfile.gettempdir())
