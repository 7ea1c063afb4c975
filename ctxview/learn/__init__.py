"""The course and the sandbox: requests that can be edited, played through the one cache engine."""
