"""The parts of a report, each a question that a trader asks and the panels that answer it."""
