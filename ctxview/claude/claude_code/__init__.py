"""What is specific to Claude Code: its profile, its marker phrases, and where it keeps sessions."""
