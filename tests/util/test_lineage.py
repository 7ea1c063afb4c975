import weakref

from ctxview.util.lineage import built_in_order

BASES = [None, 0, 0, 1, 2, 4]


def test_each_value_is_built_on_the_value_of_its_base():
    def path(index, base):
        return f"{base or ''}{index}"

    assert list(built_in_order(range(6), BASES, path)) == ["0", "01", "02", "013", "024", "0245"]
    assert list(built_in_order([0, 1, 4, 5], BASES, path)) == ["0", "01", "4", "45"]


def test_a_value_is_dropped_after_its_last_use():
    class Value:
        def __init__(self, index, _base):
            self.index = index
            alive.add(self)

    alive = weakref.WeakSet()
    kept = [sorted(each.index for each in alive) for _ in built_in_order(range(6), BASES, Value)]
    assert kept == [[0], [0, 1], [1, 2], [2, 3], [4], [5]]
