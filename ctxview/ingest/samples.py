"""The built-in samples, and the paths that the command line names."""

from functools import cache
from pathlib import Path

from ctxview.util.errors import CtxviewError, reason_of

SAMPLES = {
    "coding-agent": "A Claude Code session in which CLAUDE.md is edited",
    "long-session": "A long Claude Code transcript with a large skill",
    "long-afternoon": "Long pauses, a subagent, a compaction, a model switch",
    "misordered-prefix": "A chat that sends the time before its instructions",
    "ordered-prefix": "The same chat, with the time next to each question",
    "code-reviewer": "Two system breakpoints, and a new question each time",
    "korean-support": "A timestamp in a Korean system prompt",
    "mcp-heavy": "Eighty MCP tools, all loaded",
    "mcp-deferred": "The same tools, deferred",
    "timestamp": "Two requests: a timestamp in the system prompt",
    "shuffled-tools": "Two requests: the same tools in a different order",
    "plan-mode": "Two requests: plan mode changes the tools",
    "naive-compaction": "Two requests: a summary with its own system prompt",
    "forked-compaction": "Two requests: a summary that reuses the prefix",
    "harmless": "Two requests: differences that the cache ignores",
}


def no_such_sample() -> CtxviewError:
    return CtxviewError(f"give a PATH, or --sample with one of: {', '.join(sorted(SAMPLES))}")


@cache  # The session list asks for every sample each time it is drawn.
def sample_path(name: str) -> Path:
    """Returns the sample's file, or its folder if the sample is a pair of requests."""
    if name not in SAMPLES:
        raise no_such_sample()
    from importlib import resources

    folder = Path(str(resources.files("ctxview.samples")))
    return next(folder.glob(f"{name}.json*"), folder / name)


def paths_of(paths: tuple[str, ...], samples: tuple[str, ...]) -> list[Path]:
    if not (paths or samples):
        raise no_such_sample()
    for path in paths:  # Report a bad path before the app draws anything.
        try:
            if path != "-":
                Path(path).stat()
        except OSError as error:
            raise CtxviewError(f"{Path(path)}: {reason_of(error)}") from error
    return [*map(Path, paths), *map(sample_path, samples)]
