"""The errors that ctxview shows to the user, each as a single line."""


class CtxviewError(Exception):
    """A problem that the user can fix. The message says what is wrong and where."""


class Malformed(CtxviewError):
    """A document does not follow its format. The reader adds the file and the line to the message."""


def unknown_name_error(noun: str, name: str, known: list[str]) -> CtxviewError:
    from difflib import get_close_matches

    hint = "".join(f"; did you mean {each}?" for each in get_close_matches(name, known, 1))
    return CtxviewError(f"there is no {noun} named {name}{hint}")


def reason_of(error: OSError) -> str:
    return (error.strerror or str(error)).lower()
