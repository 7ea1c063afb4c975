"""What the recorded usage shows beyond the cache's rules. A plan keeps this when it drops the usage."""

from ctxview.domain.calls import GatewayFault, PlannedCall
from ctxview.domain.kinds import Kind
from ctxview.domain.prompt import Tier
from ctxview.engine.analysis import Analysis, CallView


class Observations:
    def __init__(self, recorded: Analysis) -> None:
        self._recorded, self._programs = recorded, recorded.threads.programs()
        self._keyed_models = {view.call.request.model for view in recorded if _lost_setup_to_settings(view)}
        self._shortened_programs = {self._programs[view.index] for view in recorded if _is_shortened(view)}

    def planned_call(self, index: int) -> PlannedCall:
        view = self._recorded[index]
        usage, gateway = view.call.usage, _dropped_breakpoints(view)
        first = usage.first_pass if usage else None
        if gateway is None and self._programs[index] in self._shortened_programs:
            gateway = "shortens_ttl"
        keys_setup = view.call.request.model in self._keyed_models
        return PlannedCall(
            (first.prompt_tokens or None) if first else None, usage, _warm(view), keys_setup, gateway
        )


def _warm(view: CallView) -> tuple[Tier, int] | None:
    """Returns the end of a read that was longer than predicted. Unrecorded calls cached that prefix."""
    simulated = view.result.simulated
    if not (simulated and simulated.read_to and simulated.read_to.slots > simulated.predicted_to.slots):
        return None
    tier = view.prompt.slot_list[simulated.read_to.slots - 1].tier
    return tier, simulated.read_to.slots - view.prompt.start_of(tier)


def _lost_setup_to_settings(view: CallView) -> bool:
    result = view.result
    if not (result.waste and result.waste.kind in (Kind.OUTPUT_CONFIG, Kind.THINKING)):
        return False
    predicted, reported = result.predicted, result.reported_as_sent
    return bool(predicted and predicted.read and reported and not reported.read)


def _is_shortened(view: CallView) -> bool:
    simulated, miss = view.result.simulated, view.result.waste
    if miss and miss.kind is Kind.TTL_SHORTENED:
        return True
    return simulated is not None and any(each.shortened for each in simulated.breakpoints)


def _dropped_breakpoints(view: CallView) -> GatewayFault | None:
    simulated, miss, report = view.result.simulated, view.result.waste, view.call.cache_report
    is_ignored = simulated is not None and any(each.ignored for each in simulated.breakpoints)
    if report is None or not (is_ignored or (miss and miss.kind is Kind.MARKERS_DROPPED)):
        return None
    return "drops_history" if report.cached else "drops_all"
