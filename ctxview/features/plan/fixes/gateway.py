"""The fixes for a gateway that changes the breakpoints, or spreads the calls over several providers."""

from collections import Counter

from msgspec.structs import replace

from ctxview.domain.kinds import Kind
from ctxview.features.plan.scenario import Fix, PlanStep, PricedVariant, Scenario, Variant
from ctxview.util.format import excerpt


def pass_breakpoints(scenario: Scenario, before: PricedVariant) -> Variant | None:
    calls, changes = list(before.variant.calls), dict[int, PlanStep]()
    for program in scenario.programs:
        for index in program:
            if (planned := calls[index].planned) and planned.gateway:
                kind = Kind.TTL_SHORTENED if planned.gateway == "shortens_ttl" else Kind.MARKERS_DROPPED
                changes.setdefault(program[0], PlanStep(Fix.PASS_BREAKPOINTS, index, None, kind.fix))
                calls[index] = replace(calls[index], planned=replace(planned, gateway=None))
    return Variant(calls, (*before.variant.changes, *changes.values())) if changes else None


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
