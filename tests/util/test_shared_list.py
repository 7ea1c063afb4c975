from random import Random

import pytest

from ctxview.util.shared_list import SharedList


@pytest.mark.parametrize("seed", range(10))
def test_every_list_stays_equal_to_a_plain_copy(seed):
    random, pairs = Random(seed), [(SharedList.of([]), [])]
    for _ in range(150):
        shared, plain = random.choice(pairs[-4:])
        kept, added = (
            random.randint(max(len(plain) - 4, 0), len(plain)),
            random.choices("ab", k=random.randrange(5)),
        )
        plain = plain[:kept] + added
        pairs.append(
            (shared.continued(kept, added, random.randint(max(len(plain) - 6, 0), len(plain))), plain)
        )
    for shared, plain in pairs:
        start, end = sorted(random.choices(range(len(plain) + 1), k=2))
        other, other_plain = random.choice(pairs)
        same = [ours == theirs for ours, theirs in zip(plain, other_plain, strict=False)]
        assert [shared[index] for index in range(len(shared))] == plain
        assert shared.between(start, end) == plain[start:end]
        assert shared.common(other) == [*same, False].index(False)


def test_a_list_that_only_grows_is_never_copied():
    first = latest = SharedList.of([0]).continued(1, [1], 1)
    for number in range(2, 100):
        latest = latest.continued(number, [number], number)
    assert latest.head is first.head and first.between(0, 2) == [0, 1]
