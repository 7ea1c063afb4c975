"""Converts a value as Python's `repr` or Node's `console.dir` prints it to JSON. Nothing is evaluated."""

import json
import re
import warnings

_STRING = "|".join(rf"{quote}[^{quote}\\]*+(?:\\.[^{quote}\\]*+)*+{quote}" for quote in "'\"`")
# It is compiled on first use, because most commands never need it.
_TOKEN = rf"""(?xs)
    (?P<text>(?:{_STRING})(?:\s\+\s+(?:{_STRING}))*+)(?:\.\.\.\ \d+\ more\ characters?)?
    | (?P<left_out>,\s+\.\.\.\ \d+\ more\ items?|,(?=\)))
    | (?P<key>[A-Za-z_$][\w$]*+)(?=:)
    | (?P<number>-?\d[\d.eE+-]*+)
    | (?P<word>
        <[^<>]*+(?:<[^<>]*+>[^<>]*+)?>  # A Python object.
        | \[(?:Object|Array|Function)[^\]]*+\]  # A value that Node does not print.
        | b(?:{_STRING})  # Bytes.
        | [A-Za-z_][\w.]*+(?:\((?:{_STRING}|[^()'"`])*+\))?  # A name, or a call such as Timeout(read=600).
    )
    | (?P<bracket>[()])
    | (?P<cut>['"`].*)
"""
_WORDS = {"True": "true", "False": "false", "true": "true", "false": "false", "(": "[", ")": "]"}


def literal_as_json(printed: str) -> bytes:
    """Objects other than plain data become null. The result is not valid JSON if the text is damaged."""
    with warnings.catch_warnings(action="ignore"):  # Python warns about an escape that it does not know.
        return re.sub(_TOKEN, _as_json, printed).encode(errors="replace")


def _as_json(token: re.Match[str]) -> str:
    match token.lastgroup:
        case "text":
            text = "".join(each[1:-1] for each in re.findall(_STRING, token["text"]))
            unescaped = text.encode("latin-1", "backslashreplace").decode("unicode_escape", "replace")
            return json.dumps(unescaped)
        case "key":
            return f'"{token[0]}"'
        case "number":
            return token[0]
        case "left_out":
            return ""
        case "cut":
            return '"'
    return _WORDS.get(token[0], "null")
