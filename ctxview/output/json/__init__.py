"""The `--json` documents. Their fields are public: add fields, but never rename or remove one."""
