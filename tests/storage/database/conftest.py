from support.databases import database_url, db, home  # noqa: F401
