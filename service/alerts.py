"""Tells the user, through any service that apprise knows. The URLs hold secrets, so no message names them."""

import logging
from collections.abc import Callable
from functools import partial
from typing import Any

from ..engine.errors import UserError
from ..storage.home import Home
from .config import Secrets

Channel = Callable[[str, str], bool]  # takes a title and a body, and can take seconds to say if they arrived

logger = logging.getLogger("papergate.alerts")


def channels(home: Home) -> list[Channel]:
    """One for each URL. A demo has none."""
    urls = Secrets().alert_urls
    if urls is None or home.demo_mark.exists():
        return []
    import apprise

    for name in ("apprise", "urllib3", "requests_oauthlib"):  # their lines quote the URLs
        logging.getLogger(name).setLevel(logging.CRITICAL + 1)
    library: Any = apprise
    found: list[Channel] = []
    for position, url in enumerate(urls.get_secret_value().split(), 1):
        notifier = library.Apprise()
        if not notifier.add(url):
            raise UserError(
                f"PAPERGATE_ALERT_URLS: URL number {position} is not one that apprise knows. "
                "Write each like tgram://token/chat or json://host/path, with spaces between them."
            )
        for service in notifier:
            if service.overflow_mode == library.OverflowMode.UPSTREAM:  # it would reject a long digest
                service.overflow_mode = library.OverflowMode.SPLIT
        found.append(partial(_notify, notifier))
    return found


def _notify(notifier: Any, title: str, body: str) -> bool:
    return bool(notifier.notify(title=f"papergate: {title}", body=body, body_format="text"))


def check_urls(home: Home) -> None:
    channels(home)


def send(home: Home, title: str, body: str) -> bool:
    """Once, and to the log too. False if a service could not be reached."""
    logger.warning("%s. %s", title, body)
    arrived = [channel(title, body) for channel in channels(home)]
    if not all(arrived):
        logger.error("That alert could not be delivered to every service in PAPERGATE_ALERT_URLS.")
    return all(arrived)
