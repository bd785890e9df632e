"""From a study in the config to variants in the ledger."""
