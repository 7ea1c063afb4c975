"""The fixes for Claude Code, which are settings and habits, because its users do not build its requests."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from ctxview.claude.api.ttl import outlasts
from ctxview.claude.claude_code import settings
from ctxview.claude.claude_code.profile import CLAUDE_CODE
from ctxview.features.plan.scenario import WORTHWHILE, Fix, PlanStep
from ctxview.features.plan.usage_replay import Choices, Effect, UsageReplay
from ctxview.util.format import amount, counted

_PAUSE_TOKENS = (50_000, 100_000, 200_000)
# A lower limit loses more detail, so the plan takes the highest one that gives this share of the best saving.
_ENOUGH = 0.75
_COMPACTION = (
    f"A compaction is assumed to write a summary of {amount(settings.SUMMARY_TOKENS, exact=True)} tokens, "
    f"and to leave {amount(settings.TOKENS_AFTER_COMPACTION, exact=True)} more than the conversation's "
    "smallest request. It loses detail, and the cost of reading files again is not included."
)
_WHY_NOT_SMALLER = "A smaller window loses more detail, and this one gives most of the saving."
_CUT = "The model is assumed never to open a file with the full output."


class SettingsOutcome(NamedTuple):
    choices: Choices
    effect: Effect
    changes: tuple[PlanStep, ...] = ()


NO_CHANGE = SettingsOutcome(Choices(), Effect())


class SettingsTrials:
    def __init__(self, replay: UsageReplay, bill: float) -> None:
        """`bill` is the score of the unchanged recording."""
        self._replay, self._bill = replay, bill
        self._effect = cache(replay.effect)
        self.alone = dict(self._alone()) if replay.steps else {}

    def together(self) -> SettingsOutcome:
        """Adds the fixes that help, largest saving first, and keeps each that still saves money."""
        best, least = SettingsOutcome(Choices(), self._effect(Choices())), WORTHWHILE * self._bill
        for each in sorted(self.alone.values(), key=lambda each: each.effect.score):
            # Of two TTLs for the same calls, the first one stays, so the second adds no saving.
            pairs = zip(best.choices, each.choices, strict=True)
            choices = Choices._make(ours or theirs for ours, theirs in pairs)
            if each.effect.score < -least and self._effect(choices).score < best.effect.score - least:
                best = SettingsOutcome(choices, self._effect(choices), best.changes + each.changes)
        return best

    def _alone(self) -> Iterator[tuple[Fix, SettingsOutcome]]:
        # A window that the session only just reaches would change almost nothing.
        largest = 0.9 * max(step.billed.total for step in self._replay.steps) + CLAUDE_CODE.compaction_buffer
        candidates = {  # The highest limit is the last.
            Fix.TTL_5M: [Choices(main_ttl="5m")],
            Fix.TTL_1H: [Choices(main_ttl="1h")],
            Fix.SUBAGENT_TTL_5M: [Choices(subagent_ttl="5m")],
            Fix.SUBAGENT_TTL_1H: [Choices(subagent_ttl="1h")],
            Fix.COMPACT_WINDOW: [Choices(window=size) for size in settings.COMPACT_WINDOWS if size < largest],
            Fix.COMPACT_BEFORE_PAUSE: [Choices(pause_tokens=size) for size in _PAUSE_TOKENS],
            Fix.CAP_TOOL_OUTPUT: [Choices(shell_limit=limit) for limit in settings.SHELL_OUTPUT_LIMITS],
        }
        for fix, listed in candidates.items():
            if tried := {
                each: effect for each in listed if (effect := self._effect(each)).example is not None
            }:
                best = min(effect.score for effect in tried.values())
                *_, chosen = (each for each in tried if tried[each].score <= max(best * _ENOUGH, best))
                yield fix, SettingsOutcome(chosen, tried[chosen], (self._step(fix, chosen, tried),))

    def _step(self, fix: Fix, choices: Choices, tried: dict[Choices, Effect]) -> PlanStep:
        step = PlanStep(fix, tried[choices].example or 0, None, "", is_setting=True)
        if choices.window:
            limit = amount(choices.window - CLAUDE_CODE.compaction_buffer, exact=True)
            more = tried[choices].compactions
            added = f", which makes {counted(more, 'more compaction')}" * (more > 0)
            words = f"It then compacts at {limit} tokens{added}.{self._windows(choices, tried)}"
            return _set(step, settings.COMPACT_WINDOW, choices.window, words)._replace(assumes=_COMPACTION)
        if choices.pause_tokens:
            size = amount(choices.pause_tokens, exact=True)
            words = f"Run /compact before a pause of over an hour, if the context has {size} tokens or more."
            return step._replace(words=words, assumes=_COMPACTION)
        if choices.shell_limit:
            results = counted(len(self._replay.cut_shares(choices.shell_limit)), "result")
            words = f"Longer output ({results} here) goes to a file, and the model gets a short preview."
            return _set(step, settings.SHELL_OUTPUT, choices.shell_limit, words)._replace(assumes=_CUT)
        of_agents = choices.subagent_ttl is not None
        idle = [each.idle for each in self._replay.steps if bool(each.call.agent) == of_agents]
        pauses = counted(sum(outlasts(each, "5m") and not outlasts(each, "1h") for each in idle), "pause")
        ttl = choices.subagent_ttl or choices.main_ttl
        price, result = ("more", "no longer causes") if ttl == "1h" else ("less", "causes")
        words = f"Writes then cost {price}, but a pause of 5 to 60 minutes {result} a miss ({pauses} here)."
        return _set(step, settings.SUBAGENT_TTL if of_agents else settings.MAIN_TTL, ttl, words)

    def _windows(self, chosen: Choices, tried: dict[Choices, Effect]) -> str:
        shares = {each.window or 0: effect.score / (self._bill or 1) for each, effect in tried.items()}
        listed = (
            f"{amount(size, exact=True)} {f'saves {-share:.0%}' if share < 0 else f'costs {share:.0%} more'}"
            for size, share in shares.items()
        )
        why = "" if min(tried, key=lambda each: tried[each].score) == chosen else f" {_WHY_NOT_SMALLER}"
        return f" By window: {', '.join(listed)}.{why}" if len(tried) > 1 else ""


def _set(step: PlanStep, name: str, value: object, words: str) -> PlanStep:
    advice = f"Set {name} to {value} in Claude Code {settings.FIRST_VERSION[name]} or later. {words}"
    return step._replace(words=advice, example={name: value})
