"""Claude Code transcripts. The format is no contract: rows and fields that are not known are passed over."""
