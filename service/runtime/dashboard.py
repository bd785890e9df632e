"""Settles the dashboard's address before anything starts."""

import os

from ...engine.errors import UserError
from ..config import Config, Secrets
from ..web.server import bind, check_binding, url_of


def place_dashboard(config: Config) -> tuple[Config, str]:
    """The config with a free port, and the address. Only a port that the user chose is insisted on."""
    # A container sets the host, since a config file made for that alone would end the starter studies.
    web = config.web.model_copy(update={"host": os.environ.get("PAPERGATE_WEB_HOST") or config.web.host})
    check_binding(web, Secrets().web_token)
    try:
        listener = bind(web)
    except UserError:
        if "port" in web.model_fields_set:
            raise
        listener = bind(web.model_copy(update={"port": 0}))
    with listener:
        web = web.model_copy(update={"port": listener.getsockname()[1]})
        return config.model_copy(update={"web": web}), url_of(listener)
