import json


class _Near(float):
    def __eq__(self, other):
        return isinstance(other, int | float) and abs(self - other) < 1e-7


def rounded_json(text):
    """Sums of money may be taken in another order, so they are compared to the last decimal but one."""
    return json.loads(text or "0", parse_float=_Near)
