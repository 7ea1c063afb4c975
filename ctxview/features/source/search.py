"""Chooses what to search the user's project for: a placeholder, a list, a text, a name or a breakpoint."""

import re
from collections.abc import Iterable
from pathlib import Path

from ctxview.domain.blocks import TOOL, fields_of, text_of
from ctxview.domain.kinds import ORDERS, VOLATILE, Cause, Kind
from ctxview.domain.location import Location
from ctxview.domain.prompt import Prompt
from ctxview.engine.analysis import Analysis
from ctxview.engine.cache.divergence import Divergence
from ctxview.engine.diff.classify_text import reordered_lines
from ctxview.engine.diff.explain import Diff
from ctxview.engine.diff.later_faults import Fault
from ctxview.features.source.candidates import Candidate, best_of, lines_matching
from ctxview.features.source.listings import listings_of
from ctxview.features.source.templates import TextPosition, data_keys_for, literals_for, placeholders_for
from ctxview.util.source_files import Project, ProjectFile, SourceLine

# These files may quote a prompt, but do not build one.
_COPY_NAME = re.compile(r"(?i:readme|changelog).*|.*\.min\.js")
_COPY_SUFFIXES = (
    *(".jsonl", ".ndjson", ".har", ".log", ".out", ".lock", ".map", ".sarif"),
    *(".snap", ".ambr", ".diff", ".patch", ".orig", ".bak"),
)
_DATA_SUFFIXES = (".json", ".yaml", ".yml")
# In these changes to the history, the text at the divergence is one that the code wrote.
_OWN_TEXT = (*VOLATILE, *ORDERS, Kind.SENT_ONCE, Kind.BLOCK_MOVED, Kind.UNMARKED_PREFIX)
_GENERATORS = {
    Kind.TIMESTAMP: r"datetime\.(?:utc)?now\(|time\.(?:strftime|ctime|asctime)\(|new Date\(\)|Time\.now\b",
    Kind.ID: r"uuid[147]\(|randomUUID\(|token_hex\(|nanoid\(",
}
_MARKER = re.compile(
    r"cache_control|cacheControl|cachePoint|CacheControl|anthropic_cache|CachingMiddleware\("
)
_TRIMS_THE_HISTORY = re.compile(
    r"(?i:messages|history|turns)(?:\[-[\w *]+:\]|\.slice\(-|\.pop\(0\)|\.shift\(\))|\btrim_messages\("
)
_CONSTANT = re.compile(
    r"(?:export )?(?:const |let |var )?([A-Z_]+|\w*(?i:cache|mark)\w*)\s*(?::[^=]+)?=\s*\{"
)
_SYSTEM_ARGUMENT = re.compile(
    r"""\b(?:system|system_prompt|instructions)=|\b(?:system|instructions)["']?: """
    r"""|SystemMessage\(|["']system["'],"""
)
_AGENT = re.compile(r"= Agent\(|\bcreate_(?:react_)?agent\(")


class SourceSearch:
    def __init__(self, project: Project, analysis: Analysis) -> None:
        places = {(call.where.file, call.where.line is None) for call in analysis.calls}
        # A call's file is a recording. In a probe it is the script that was run, and then it has no line.
        is_script = {Path(file).resolve(): has_no_line for file, has_no_line in places}
        self.files = [file for file in project.files if is_script.get(file.path, not _is_a_copy(file))]
        self._script = next((file for file in self.files if file.path in is_script), None)

    def _first(self, *searches: Iterable[Candidate]) -> SourceLine | None:
        """Returns the best line of the first search that finds anything. A tie there gives no line."""
        return best_of(next(filter(None, map(list, searches)), []), self._script)

    def of_fault(self, fault: Fault) -> SourceLine | None:
        """Returns the line that causes a divergence."""
        requests, divergence, diagnosis = fault
        kind, edit, slot = diagnosis.kind, divergence.edit, divergence.new or divergence.old
        if kind is Kind.MODEL:
            return self._quoted(requests.after.request.model)
        if slot is None or diagnosis.expected:
            return None
        if kind in (Kind.TOOL_ORDER, Kind.BLOCK_ORDER):
            sides = (each.tier(slot.tier) for each in (requests.before, requests.after))
            names = (" ".join(each.block.name or text_of(each.block) for each in side) for side in sides)
            return self._first(listings_of(self.files, *names))
        if slot.block.kind == TOOL and not requests.is_edit:
            changed = requests.slots("tools", "added") or requests.slots("tools", "removed")
            return self._quoted(changed[0].block.name) if changed else None
        if kind is Kind.HISTORY_PRUNED:
            return self._first(lines_matching(self.files, _TRIMS_THE_HISTORY))
        if (
            divergence.cause is Cause.MESSAGES_CHANGED
            and kind not in _OWN_TEXT
            and requests.after.request.has_reply
        ):
            return None
        if kind in ORDERS:
            listings = listings_of(self.files, *_reordered_parts(divergence))
            return self._first(listings, placeholders_for(self.files, TextPosition(edit.after, edit.index)))
        if kind in VOLATILE:
            return self.of_value(TextPosition(edit.after, edit.index), kind)
        if not (edit.in_string and requests.changed_in_place):
            is_gone = kind in (Kind.SENT_ONCE, Kind.BLOCK_MOVED) or bool(requests.slots("system", "removed"))
            block = (divergence.old if is_gone and divergence.old else slot).block
            return self._first(literals_for(self.files, TextPosition(text_of(block), 0)))
        old, new = (TextPosition(text, edit.index) for text in (edit.before, edit.after))
        longer = max(new, old, key=lambda side: len(side.text))
        return self._first(placeholders_for(self.files, new), literals_for(self.files, longer))

    def of_value(self, position: TextPosition, kind: Kind | None) -> SourceLine | None:
        """Returns the line that writes a changing value, or else the only line that makes such a value."""
        generator = _GENERATORS.get(kind) if kind else None
        generators = lines_matching(self.files, re.compile(generator)) if generator else ()
        return self._first(
            placeholders_for(self.files, position), data_keys_for(self.files, position), generators
        )

    def of_breakpoint(self) -> SourceLine | None:
        """Returns the only line that sets a breakpoint. A constant counts where it is used."""
        lines = []
        for each in lines_matching(self.files, _MARKER):
            if constant := _CONSTANT.match(each.file.lines[each.row]):
                uses = lines_matching(self.files, re.compile(rf"\b{constant[1]}\b"))
                lines += [use for use in uses if use != each]
            else:
                lines.append(each)
        return self._first(lines)

    def of_system_prompt(self) -> SourceLine | None:
        """Returns the only line that passes a system prompt to a client, or else that creates an agent."""
        return self._first(lines_matching(self.files, _SYSTEM_ARGUMENT), lines_matching(self.files, _AGENT))

    def _quoted(self, name: str) -> SourceLine | None:
        return self._first(lines_matching(self.files, re.compile(rf"""["'`:/]{re.escape(name)}["'`]""")))


def source_of_diff(analysis: Analysis, diff: Diff) -> SourceLine | None:
    project, fault = analysis.config.project, Fault.of(diff.requests, diff.diagnosis)
    if project is None or fault is None or diff.right.call.client.builds_requests:
        return None
    return SourceSearch(project, analysis).of_fault(fault)


def _is_a_copy(file: ProjectFile) -> bool:
    is_request = file.path.suffix in _DATA_SUFFIXES and "messages" in file.text and "max_tokens" in file.text
    return is_request or file.path.suffix in _COPY_SUFFIXES or bool(_COPY_NAME.fullmatch(file.path.name))


def _reordered_parts(divergence: Divergence) -> tuple[str, str]:
    """Returns the items in their old and new order. In a list of strings, the edit covers only one item."""
    edit, old, new = divergence.edit, divergence.old, divergence.new
    assert old and new
    return reordered_lines(edit.before, edit.after) or (old.block.json.decode(), new.block.json.decode())


def position_of(prompt: Prompt, location: Location) -> TextPosition | None:
    """Returns the text at a location, or the first text of the block there."""
    for slot in prompt.slots:
        if slot.location().contains(location):
            for field in fields_of(slot.block):
                if field.medium == "text" and location.contains(slot.location(field.steps)):
                    start = field.text.encode()[: location.offset or 0].decode(errors="ignore")
                    return TextPosition(field.text, len(start))
    return None
