"""The features that are built on the engine, each named after its command."""
