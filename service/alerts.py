"""Tells the user, through any service that apprise knows. The URLs hold secrets, so no message names them."""

import logging
from typing import Any

from ..engine.errors import UserError
from ..storage.home import Home
from .config import Secrets

logger = logging.getLogger("papergate.alerts")


def _notifier(home: Home) -> Any:
    """None if no alerts are wanted. A demo sends none."""
    urls = Secrets().alert_urls
    if urls is None or home.demo_mark.exists():
        return None
    import apprise

    logging.getLogger("apprise").disabled = True  # its lines quote the URLs
    library: Any = apprise
    notifier = library.Apprise()
    for position, url in enumerate(urls.get_secret_value().split(), 1):
        if not notifier.add(url):
            raise UserError(
                f"PAPERGATE_ALERT_URLS: URL number {position} is not one that apprise knows. "
                "Write each like tgram://token/chat or json://host/path, with spaces between them."
            )
    return notifier


def check_urls(home: Home) -> None:
    _notifier(home)


def send(home: Home, title: str, body: str) -> bool:
    """Logs it too. False if a service could not be reached. It can take seconds."""
    logger.warning("%s. %s", title, body)
    notifier = _notifier(home)
    if notifier is None or notifier.notify(title=f"papergate: {title}", body=body, body_format="text"):
        return True
    logger.error("That alert could not be delivered to every service in PAPERGATE_ALERT_URLS.")
    return False
