"""What each rule of `check` means, for a code scanning alert. docs/check.md has the details."""

from ctxview.domain.kinds import Kind
from ctxview.domain.rules import REFUSALS, Rule

CACHING_DOCS = "https://platform.claude.com/docs/en/build-with-claude/prompt-caching"
_REFUSED = "The API answers with a 400 error."
_REWRITTEN = "Everything after the change is written to the cache again."
_CONSEQUENCES = {
    Rule.VOLATILE_VALUE: "Everything after the value is written again by each request, and never read.",
    Rule.STATIC_AFTER_DYNAMIC: "The cache matches a prefix, so the stable text cannot be read from it.",
    Rule.BREAKPOINT_ON_CHANGING_BLOCK: "No later request can read the entry that this breakpoint writes.",
    Rule.NO_BREAKPOINT: "The prefix costs the full input price in every request.",
    Rule.BELOW_MINIMUM: "The API ignores the breakpoint, and gives no error.",
    **dict.fromkeys(REFUSALS, _REFUSED),
    Rule.LOOKBACK_GAP: "The entry exists, but the request does not find it.",
    **dict.fromkeys(
        (Rule.TOOL_ORDER, Rule.TOOLS_CHANGED), "The tools come first, so the whole prefix is lost."
    ),
    **dict.fromkeys((Rule.SYSTEM_EDITED, Rule.HISTORY_EDITED, Rule.UNSTABLE_TEXT), _REWRITTEN),
    Rule.MODEL_SWITCHED: "Each model has its own cache, so the whole conversation is written again.",
    Rule.PARAMETER_TOGGLED: "These settings are part of the prefix, so the messages are written again.",
    Rule.FORK_UNSHARED: "The fork pays for the whole conversation again.",
    Rule.COMPACTION_BUFFER: "A summary request needs room for the whole history and for its answer.",
    Rule.COMPACTION_UNMARKED_SYSTEM: "Each compaction writes the tools and the system prompt again.",
    Rule.TOOLS_TOO_LARGE: "Every request pays for them. Defer the tools that are rarely used.",
    Rule.TOO_MANY_TOOLS: "The model picks the wrong tool more often. Defer some of them.",
    Rule.THIN_DEFERRED_TOOL: "The model finds a deferred tool by its words, so it may never find this one.",
    Rule.LOW_HIT_RATE: "Too much of the input is paid at the full price or the write price.",
    Rule.IDLE_PAST_TTL: "The cache entry expires, and the next request writes it again.",
    Rule.PARALLEL_RACE: "An entry can be read only after the response of the request that writes it begins.",
    Rule.UNEXPLAINED_MISS: "The usage shows fewer cache reads than the caching rules predict.",
    Rule.COLD_START: "Every conversation writes its prefix again after the deploy.",
    Rule.GATEWAY: "The requests are correct, but they do not reach the same cache unchanged.",
    Rule.NOTHING_CHECKED: "A check that saw nothing must not pass.",
}


def description_of(rule: Rule) -> str:
    return f"{rule.title}. {_CONSEQUENCES[rule]}"


def help_for(rule: Rule) -> str:
    fixes = dict.fromkeys(f"- {kind.spec.meaning}. {kind.fix}" for kind in Kind if kind.rule is rule)
    parts = (description_of(rule), "\n".join(fixes), f"To learn why, run `ctxview learn {rule.lesson}`.")
    return "\n\n".join(filter(None, parts))
