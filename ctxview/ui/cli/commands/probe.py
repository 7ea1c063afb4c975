"""`ctxview probe`."""

import os
import signal
from collections.abc import Sequence
from pathlib import Path

import click

from ctxview.claude.api.model_table import ModelTable
from ctxview.features.check.between_runs import OtherRuns
from ctxview.features.probe.command import ProbedCommand, Signalled
from ctxview.features.probe.replies import Replies, recorded_replies
from ctxview.features.probe.runs import program_name, recording_of
from ctxview.features.probe.stand_in import StandIn
from ctxview.features.record.command import exit_status, with_full_path
from ctxview.settings import load_settings
from ctxview.ui.cli.commands.check import print_check, read_baseline
from ctxview.ui.cli.inputs import analyser
from ctxview.ui.cli.options import CheckOptions, InputOptions
from ctxview.ui.cli.output import print_error
from ctxview.util.errors import CtxviewError
from ctxview.util.files import require_free_name, save_new
from ctxview.util.json import Json, decoded


def run_probe(
    command: Sequence[str],
    options: InputOptions,
    check_options: CheckOptions,
    runs: int,
    timeout: float,
    stdin: str | None,
    output: str | None,
    reply: str | None,
    call_tool: Sequence[str],
    replay: str | None,
) -> bool:
    """Returns whether the check passed. All options are checked before the command runs."""
    analyse, baseline = analyser(options), read_baseline(check_options)
    if output:
        require_free_name(Path(output))
    replies = Replies(
        reply, dict(map(_tool_call, call_tool)), recorded_replies(Path(replay)) if replay else []
    )
    with click.open_file(stdin or os.devnull, "rb") as stream:
        probed = ProbedCommand(with_full_path(command), runs, timeout, stream.read(), print_error)
    models = ModelTable(load_settings(options.config_path).models)
    try:
        with StandIn(replies, models) as stand_in, stand_in.serving():
            done = probed.run_all(stand_in)
    except (Signalled, KeyboardInterrupt) as stop:
        number = stop.args[0] if isinstance(stop, Signalled) else signal.SIGINT
        raise click.exceptions.Exit(exit_status(-number)) from None
    if output:
        save_new(Path(output), (line for run in done for line in run.lines))
    first, *others = (recording_of(run, program_name(command)) for run in done)
    return print_check(analyse(first), check_options, baseline, OtherRuns(others, in_new_processes=True))


def _tool_call(option: str) -> tuple[str, Json | None]:
    name, has_input, text = option.partition("=")
    arguments: Json | None = decoded(text.encode(errors="replace"), Json)
    if has_input and arguments is None:
        raise CtxviewError(
            f"""--call-tool {name}: the input must be a JSON object, as in '{name}={{"id": 7}}'"""
        )
    return name, arguments
