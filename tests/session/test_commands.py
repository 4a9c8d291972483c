"""The commands as a user runs them, through real pseudo-terminals."""

import json
import os
import resource
import signal
import stat
import subprocess

import psutil

from supervisor.core.verdicts import Hold, Nudge
from supervisor.journal.format import Journal
from tests.session.live import recorded_and_replayed
from tests.support.dialogs import ESC, LIBRARY, STUCK, header, wait_for_report
from tests.support.endings import host_of, is_alive
from tests.support.outer_terminal import SUPERVISE
from tests.support.user import LOOP, User
from tests.support.waiting import wait_until


def test_a_killed_session_leaves_a_whole_journal_and_is_listed_as_ended(user):
    screen = user.start(lines=LOOP)
    wait_for_report(screen)
    host_of(screen.pid).kill()
    screen.wait_exit()

    journal = Journal(user.journal())
    recorded, replayed = recorded_and_replayed(journal)
    assert recorded == replayed
    assert [type(verdict) for verdict in recorded if isinstance(verdict, Nudge | Hold)] == [Nudge, Hold]
    assert journal.skipped_lines == 0
    assert [(each["state"], each["turns"]) for each in user.sessions()] == [("ended", 4)]
    assert "ended while held" in user.run("ls").stdout
    assert "the supervisor was killed" in user.run("report").stdout
    assert "has ended" in user.run("release", journal.header.id[:4], "--keep-going").stderr

    replay = user.open("replay")
    replay.wait_for("1 of 5")
    replay.send("n")
    replay.wait_for("nudged")
    replay.send("n")
    replay.wait_for("5 of 5")
    replay.wait_for("held: ")
    replay.send("q")
    assert replay.wait_exit() == 0


def test_two_sessions_in_one_project_keep_separate_counters(user):
    calm, stuck = user.start(lines=["fail"] * 2), user.start(lines=LOOP)
    calm.wait_for("done 2.")
    wait_for_report(stuck)
    held, working = user.sessions()
    assert (held["state"], held["turns"], working["state"], working["turns"]) == ("held", 4, "working", 2)
    assert held["turns_without_progress"] > working["turns_without_progress"]

    board = user.open("watch")
    board.wait_for(working["id"])
    assert board.text().index(held["id"]) < board.text().index(working["id"])
    board.send("\r")
    board.wait_for(STUCK)

    assert f"{held['id']} in {user.project}" in user.run("release", "--direction", "Look at the minus sign").stdout
    stuck.wait_for("heard: Look at the minus sign")
    board.wait_for("heard: Look at the minus sign")
    assert "Several sessions are live" in user.run("hold").stderr
    assert user.run("hold", working["id"][:5]).returncode == 0
    wait_for_report(calm)
    assert STUCK not in stuck.text()


def test_a_watcher_comes_and_goes_and_changes_nothing(user):
    owner = user.start(lines=['print "said before anyone watched"'])
    owner.wait_for("done 1.")
    watcher = user.open("watch", size=(100, 30))
    watcher.wait_for("said before anyone watched")
    owner.wait_for("1 watching")
    watcher.send("exit\r")
    watcher.wait_for("Receipt ·")  # To a watcher, "e" is the menu's key for it.
    watcher.send(ESC)
    watcher.wait_gone("Receipt ·")
    watcher.send("x")
    watcher.wait_for("You are watching")
    watcher.resize(90, 20)
    owner.send('print "\\u001b]52;c;c2VjcmV0\\u0007copied"\rsystem stty size\r')
    watcher.wait_for("46 122")
    assert b"\x1b]52;" in owner.received
    assert b"\x1b]52;" not in watcher.received

    os.kill(watcher.pid, signal.SIGKILL)
    owner.wait_gone("1 watching")
    staying = user.open("watch")
    owner.wait_for("1 watching")
    owner.send("exit 3\r")
    assert (owner.wait_exit(), staying.wait_exit()) == (3, 0)
    assert "has ended" in staying.text()


def test_the_agent_cannot_free_itself_however_it_runs_the_command(user):
    screen = user.start()
    [session] = user.sessions()
    detach = "python -c 'import os, sys; os.fork() and os._exit(0); {} os.execvp(sys.argv[1], sys.argv[1:])'"
    attempts = [
        f"env -i {SUPERVISE} release --intern-off",
        f"{SUPERVISE} hold",
        f"{detach.format('')} env -i {SUPERVISE} release {session['id']} --intern-off",
        f"{detach.format('os.setsid();')} {SUPERVISE} release --intern-off",
        f"{detach.format('os.setsid();')} env -i {SUPERVISE} release {session['id']} --intern-off",
    ]
    for count, attempt in enumerate(attempts, 1):
        screen.send(f"system {attempt}\r")
        wait_until(lambda count=count: screen.text().count("Error: Refused") == count, screen.text)
    screen.wait_for("refused: the agent ran")
    assert [(each["state"], each["intern_mode"]) for each in user.sessions()] == [("working", True)]

    over_ssh = {"HOME": str(user.home), "XDG_RUNTIME_DIR": "/nowhere"}
    assert "intern mode is off" in user.run("release", "--intern-off", env=over_ssh).stdout
    wait_until(lambda: "intern mode off" in header(screen), screen.text)


def test_a_stopped_host_says_so_and_can_be_released_once_it_runs(user):
    screen = user.start(lines=LOOP)
    wait_for_report(screen)
    host = host_of(screen.pid)
    host.suspend()
    wait_until(lambda: host.status() == psutil.STATUS_STOPPED, "the stop")
    refusal = user.run("release", "--keep-going").stderr
    host.resume()
    assert "run fg" in refusal
    assert user.run("release", "--keep-going").returncode == 0
    assert "refused" not in user.run("replay").stdout


def test_a_tool_can_ask_for_the_score_of_the_session_around_it(user):
    ask = "python -c 'from supervisor.cli.mcp_server import *; print(own_session_impasse())'"
    printed = user.headless("fail", "fail", "fail", f"system env -u SUPERVISE_SESSION {ask}").stdout
    assert "{'status': '" in printed
    assert "'recommendation': '" in printed
    assert "UNKNOWN" not in printed


def test_a_headless_run_can_wait_for_the_answer_to_a_library_question(user):
    user.configure('[headless]\non_hold = "wait"\n')
    run = user.open("claude-code", "-p", "call pip install left-pad")
    assert "left-pad" in user.wait_until_held()["held_for"]
    watcher = user.open("watch")
    watcher.wait_for(LIBRARY)
    watcher.wait_for("This run is headless")
    assert "only one of" in user.run("release", "--approve", "--decline").stderr
    assert user.run("release", "--use", "httpx").returncode == 0
    assert run.wait_exit() == 0
    assert "httpx" in run.text().partition("heard:")[2]
    assert "## The gap" in user.run("report").stdout


def test_a_very_long_home_with_spaces_and_accents_works_and_is_its_own(tmp_path, user):
    other = User(tmp_path, "/".join(["a vêry long home " * 4] * 3))
    try:
        other.start(lines=LOOP)
        held = other.wait_until_held()
        assert held["cwd"] == str(other.project)
        assert user.sessions() == []
        assert "No session is live" in user.run("release", "--keep-going").stderr
        assert "gives no direction" in other.run("release", "--direction", "ok").stderr
        assert other.run("release", "--keep-going").returncode == 0
    finally:
        other.close()


def test_a_full_disk_costs_the_journal_and_not_the_session(user):
    def fill_the_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (8000, 8000))

    user.env["PYTHONDONTWRITEBYTECODE"] = "1"  # A cut file of bytecode would outlive the test.
    done = user.headless(*(f"call basename {'x' * 500}{name}" for name in "abcdefgh"), *LOOP, preexec_fn=fill_the_disk)
    assert done.returncode == 75
    assert done.stderr.count("the journal failed") == 1
    assert STUCK in done.stderr
    assert user.run("replay").returncode == 0
    assert "it ends early" in user.run("report").stdout


def test_a_home_that_cannot_be_written_costs_only_what_would_be_stored(user):
    user.state.parent.write_text("a file where the folder should be")
    screen = user.start("--record", "--task", "build", lines=LOOP)
    screen.wait_for("the journal")
    user.wait_until_held()
    assert user.run("release", "--keep-going").returncode == 0
    screen.wait_for("done 4.")


def test_what_tools_print_stays_text_and_the_files_stay_private(user):
    user.project = user.project / "\x1b]0;title\x07"
    user.project.mkdir()
    hostile = json.dumps("\x1b[2J\x9b2J\u202e <img src=x> ``` [bold]")
    assert user.headless(*[f"fail {hostile}"] * 4).returncode == 75
    printed = "".join(user.run(command).stdout for command in ("ls", "report", "replay"))
    assert "[bold]" in printed
    assert not set("\x1b\x07\x9b\u202e") & set(printed)
    assert user.journal().with_name("postmortem-1.md").read_text() == user.run("report", "--last").stdout
    for path in (user.state, *user.state.rglob("*")):
        assert stat.S_IMODE(path.stat().st_mode) == (0o700 if path.is_dir() else 0o600)


def test_the_third_launch_of_a_task_with_no_progress_is_refused_until_cleared(user):
    def launch():
        return user.headless("fail", options=("--task", "fix it"))

    assert [launch().returncode, launch().returncode] == [0, 0]
    refused = launch()
    assert (refused.returncode, refused.stdout) == (75, "")
    assert "supervise release --task 'fix it'" in refused.stderr
    assert "cleared" in user.run("release", "--task", "fix it").stdout
    assert launch().returncode == 0


def test_a_refused_task_alerts_once_for_each_time_that_it_gets_stuck(user):
    user.configure('[tasks]\nhold_at = 2\n[alerts]\ncommand = ["sh", "-c", "cat >> ~/alerts; exit 1"]\n')

    def launch():
        return user.headless("fail", options=("--task", "fix it"))

    def alerts():
        return [json.loads(line) for line in (user.home / "alerts").read_text().splitlines()]

    assert launch().returncode == 0
    first, second = launch(), launch()
    assert (first.returncode, second.returncode) == (75, 75)
    assert "the alert command failed" in first.stderr
    [alert] = alerts()
    assert (alert["kind"], alert["session"]) == ("task", user.journal().parent.name)
    assert (
        alert["text"] == "claude-code in my projét was not started again: 'fix it' made no progress in 1 run in a row"
    )
    assert alert["report"] == second.stderr.strip()

    user.run("release", "--task", "fix it")
    launch()
    assert user.open("--task", "fix it", "claude-code").wait_exit() == 75
    assert len(alerts()) == 2


def test_a_hold_exits_75_though_nobody_reads_the_report(user):
    reader, writer = os.pipe()
    os.close(reader)
    argv = [SUPERVISE, "claude-code", "-p", *LOOP]
    with os.fdopen(writer, "wb") as closed_pipe:
        done = subprocess.run(argv, env=user.env, cwd=user.project, stdout=subprocess.DEVNULL, stderr=closed_pipe)
    assert done.returncode == 75


def test_a_waiting_run_that_is_ended_while_held_is_no_success(user):
    user.configure('[headless]\non_hold = "wait"\n')
    run = user.open("claude-code", "-p", "polite", *LOOP)
    run.wait_for("To go on")
    run.send("\x03")
    assert run.wait_exit() == 75


def test_a_hung_alert_command_does_not_keep_the_terminal(user):
    user.configure('[alerts]\ncommand = ["sh", "-c", "echo $$ > ~/alerting; exec sleep 100"]\n')
    screen = user.start(lines=LOOP)
    wait_for_report(screen)
    alerting = int(wait_until(lambda: (user.home / "alerting").exists() and (user.home / "alerting").read_text()))
    screen.child.kill(signal.SIGTERM)
    assert screen.wait_exit() == 143
    assert "faults logged" not in screen.text()  # As it would be, had the command run to its own time limit.
    assert not is_alive(alerting)


def test_with_no_session_each_command_says_so(user):
    assert user.run("ls").stdout.startswith("No sessions yet")
    for command in (["watch"], ["hold"], ["report"], ["replay"], ["replay", "x" * 300], ["hold", "../x"]):
        done = user.run(*command)
        assert (done.returncode, done.stderr.count("\n")) == (2, 1), done.stderr


def test_a_fresh_start_that_fails_says_why_and_offers_the_direction_back(user):
    """The stand-in has no prompt to type a command into."""
    screen = user.open("claude-code", size=(80, 24))
    screen.wait_for("stand-in ready")
    screen.send("fail\r" * 4)
    held = user.wait_until_held()
    done = user.run("release", held["id"], "--fresh", "--direction", "Look at the minus sign")
    assert (done.returncode, "The fresh start failed" in done.stderr) == (2, True)
    screen.wait_for("The fresh start failed")
    screen.wait_for("Look at the minus sign")
    again = user.wait_until_held()
    assert (again["held_for"], again["hold_actions"]) == (held["held_for"], held["hold_actions"])
    assert "held by hand" not in user.run("report", held["id"]).stdout
    assert user.run("release", held["id"], "--ignore").returncode == 0


def test_a_headless_hold_names_its_session_and_the_commands_for_it(user):
    printed = user.headless(*LOOP).stderr
    assert f"supervise report {user.journal().parent.name}" in printed
    assert "supervise claude-code --resume first" in printed
