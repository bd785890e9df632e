"""Where things lie in a home folder."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, slots=True)
class Home:
    root: Path

    @property
    def config(self) -> Path:
        return self.root / "papergate.toml"

    @property
    def demo_mark(self) -> Path:
        """Present in a home whose every number is synthetic."""
        return self.root / "SYNTHETIC.txt"

    @property
    def database(self) -> Path:
        return self.root / "papergate.db"

    @property
    def ledger_mark(self) -> Path:
        """Present once the home has a ledger, so that a lost one is not taken for one with no trials."""
        return self.root / "LEDGER.txt"

    @property
    def postgres_mark(self) -> Path:
        """Present in a home whose ledger and log lie in PostgreSQL."""
        return self.root / "POSTGRESQL.txt"

    @property
    def journal(self) -> Path:
        return self.root / "journal"

    @property
    def recordings(self) -> Path:
        return self.root / "recordings"

    @property
    def set_aside(self) -> Path:
        """Torn or corrupt files, kept for inspection."""
        return self.root / "set-aside"

    @property
    def reports(self) -> Path:
        return self.root / "reports"

    @property
    def cache(self) -> Path:
        """Whatever can be rebuilt from the rest."""
        return self.root / "cache"

    @property
    def run(self) -> Path:
        """Locks and the state of running processes."""
        return self.root / "run"

    @property
    def service_lock(self) -> Path:
        return self.run / "service.lock"

    @property
    def live_lock(self) -> Path:
        return self.run / "live.lock"

    @property
    def live_mark(self) -> Path:
        """Present from the start of live trading to its orderly end."""
        return self.run / "live.on"
