import time


def wait_until(condition, what="the condition", timeout=60.0):
    """Polls until `condition()` is true and returns its value. `what` may be a callable, for late detail."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"Timed out waiting for {what() if callable(what) else what}")
        time.sleep(0.02)
    return value


def stays(value, seconds):
    """Whether `value()` stays as it is. Showing that nothing happens is the one thing that has to take time."""
    first, deadline = value(), time.monotonic() + seconds
    while time.monotonic() < deadline:
        if value() != first:
            return False
        time.sleep(0.05)
    return True
