"""The built-in samples."""

from functools import cache
from pathlib import Path

from ctxview.model.errors import CtxviewError, reason_of

SAMPLES = {
    "coding-agent": "Claude Code's layout, and an edit to CLAUDE.md",
    "long-afternoon": "Long pauses, a subagent, a compaction, a model switch",
    "misordered-prefix": "A chat with the time before the rules",
    "ordered-prefix": "The same chat with the time beside each question",
    "code-reviewer": "Two system breakpoints, and a new question each time",
    "korean-support": "A clock in a Korean system prompt",
    "mcp-heavy": "Eighty MCP tools, all loaded",
    "mcp-deferred": "The same tools, deferred",
    "timestamp": "A pair: a clock in the system prompt",
    "shuffled-tools": "A pair: the same tools in another order",
    "plan-mode": "A pair: plan mode done by swapping tools",
    "naive-compaction": "A pair: a summary call with its own system prompt",
    "forked-compaction": "A pair: a summary call that shares the prefix",
    "harmless": "A pair: they differ where the cache does not look",
}


def no_such_sample() -> CtxviewError:
    return CtxviewError(f"give a PATH, or --sample with one of: {', '.join(sorted(SAMPLES))}")


@cache  # The picker asks for every sample each time it draws.
def sample_path(name: str) -> Path:
    """A file, or a folder that holds a pair of requests."""
    if name not in SAMPLES:
        raise no_such_sample()
    from importlib import resources

    folder = Path(str(resources.files("ctxview.samples")))
    return next(folder.glob(f"{name}.json*"), folder / name)


def paths_of(paths: tuple[str, ...], samples: tuple[str, ...]) -> list[Path]:
    if not (paths or samples):
        raise no_such_sample()
    for path in paths:  # Before the app draws anything.
        try:
            if path != "-":
                Path(path).stat()
        except OSError as error:
            raise CtxviewError(f"{Path(path)}: {reason_of(error)}") from error
    return [*map(Path, paths), *map(sample_path, samples)]
