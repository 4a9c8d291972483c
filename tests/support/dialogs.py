"""Working the menu and the report as a user does."""

MENU = "\x1c"
DETACH = "D"
ESC = "\x1b"
KEEP_GOING = APPROVE = "\x07"
INTERN_OFF = DO_WITHOUT = "\x0e"
IGNORE, ASK, STOP = "\x0f", "\x14", "\x18"
DIFF, REWIND = "\x04", "\x12"
FRESH = "\x13"
STUCK, LIBRARY = "STUCK REPORT", "LIBRARY NEEDED"
TAKES_KEYS = "Enter sends"
PREVIEW_IS_READY = "Enter starts"


def wait_for_report(screen, title=STUCK):
    """Until it is up and takes keys."""
    screen.wait_for(title)
    screen.wait_for(TAKES_KEYS)


def direct(screen, words):
    screen.send(words)
    screen.wait_for(words[-20:])
    screen.send("\r")


def start_afresh(screen, direction=""):
    """Opens the preview, and sends it as it is."""
    screen.send(f"{direction}{FRESH}")
    screen.wait_for(PREVIEW_IS_READY)
    screen.send("\r")


def choose(screen, key):
    screen.send(MENU)
    screen.wait_for("Progress feed")
    screen.send(key)
    screen.wait_gone("Progress feed")


def hold_by_hand(screen):
    choose(screen, "h")
    wait_for_report(screen)


def header(screen):
    return screen.text().partition("\n")[0]


def flat(screen):
    """The screen's words, whatever the wrapping and the borders."""
    return " ".join(screen.text().replace("│", " ").split())
