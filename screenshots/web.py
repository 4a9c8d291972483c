"""Redraws the web page's screenshots in Chromium, with the demo held among other sessions: python -m screenshots.web"""

import tempfile
from contextlib import closing
from pathlib import Path

from screenshots.make import start_sessions
from tests.support.user import User
from tests.support.web import DESKTOP, PHONE, Chromium, WebServer


def save(page, name: str) -> None:
    path = Path(__file__).with_name(f"{name}.png")
    page.screenshot(path=path)
    print(path.name)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, closing(User(Path(folder).resolve())) as user:
        start_sessions(user)
        with WebServer(user.env) as server, Chromium() as browser:
            for name, size, scheme, scale in (("phone", PHONE, "light", 2), ("desktop", DESKTOP, "dark", 1)):
                page = browser.open(server.link, size, color_scheme=scheme, device_scale_factor=scale)
                page.get_by_text("5 live").wait_for()
                if size is PHONE:
                    save(page, "web-board")
                page.get_by_role("link", name="shop").click()
                page.locator(".file .added").first.wait_for()
                save(page, f"web-{name}")


if __name__ == "__main__":
    main()
