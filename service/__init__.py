"""The running service and its command line: wires the engine, storage and validation together."""
