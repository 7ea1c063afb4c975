"""The one family of errors that reaches the user, as a single line."""


class CtxviewError(Exception):
    """Something the user can put right. The message says what, and where."""


class Malformed(CtxviewError):
    """A document is not what its format requires. The reader adds the file and the line."""


def reason_of(error: OSError) -> str:
    return (error.strerror or str(error)).lower()
