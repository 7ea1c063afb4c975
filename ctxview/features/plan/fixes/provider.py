"""The fix for a router that spreads a program's calls over providers, each of which has its own cache."""

from collections import Counter

from msgspec.structs import replace

from ctxview.features.plan.scenario import Fix, PlanStep, PricedVariant, Scenario, Variant
from ctxview.util.format import excerpt


def one_provider(scenario: Scenario, before: PricedVariant) -> Variant | None:
    calls, changes = list(before.variant.calls), []
    for program in scenario.programs:
        providers = Counter(calls[index].provider for index in program if calls[index].provider)
        if len(providers) > 1:
            ((usual, _),) = providers.most_common(1)
            others = [index for index in program if calls[index].provider not in ("", usual)]
            for index in program:
                calls[index] = replace(calls[index], provider=usual)
            words = (
                f"Tell the router to send every request to {excerpt(usual)}, unless that provider is down."
            )
            changes.append(PlanStep(Fix.ONE_PROVIDER, others[0], None, words))
    return Variant(calls, (*before.variant.changes, *changes)) if changes else None
