"""What is kept in SQL, on SQLite or PostgreSQL: the ledger of trials and the forward log."""

from .backup import backup, restore
from .connection import Database, DatabaseUnavailable
from .dispatches import Dispatch, Dispatches
from .forward import RESTART_REASON, Account, Counts, ForwardLog, Mark, Run
from .holdouts import Holdout, Holdouts, Touch
from .ledger import Declared, Ledger, Registration, Study, Trial
from .tables import Json
from .verdicts import Go, Report, Verdicts

__all__ = [
    "RESTART_REASON",
    "Account",
    "Counts",
    "Database",
    "DatabaseUnavailable",
    "Declared",
    "Dispatch",
    "Dispatches",
    "ForwardLog",
    "Go",
    "Holdout",
    "Holdouts",
    "Json",
    "Ledger",
    "Mark",
    "Registration",
    "Report",
    "Run",
    "Study",
    "Touch",
    "Trial",
    "Verdicts",
    "backup",
    "restore",
]
