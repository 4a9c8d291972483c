import time


def wait_until(condition, what="the condition", timeout=60.0):
    """Polls until `condition()` is true and returns its value. `what` may be a callable, for late detail."""
    deadline = time.monotonic() + timeout
    while True:
        began = time.monotonic()
        if value := condition():
            return value
        if time.monotonic() > deadline:
            raise AssertionError(f"Timed out waiting for {what() if callable(what) else what}")
        # A costly check, such as running a command, must leave the processor to what it waits for.
        time.sleep(min(max(0.02, time.monotonic() - began), 0.25))


def stays(value, expected, seconds):
    """Says whether `value()` equals `expected` from start to end. Showing that nothing happens has to take time."""
    deadline = time.monotonic() + seconds
    while value() == expected:
        if time.monotonic() > deadline:
            return True
        time.sleep(0.05)
    return False
