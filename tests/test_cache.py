import os

import numpy as np
import pytest

from napari_splice.cache import DiskCache, MemoryCache

pytestmark = pytest.mark.usefixtures("fresh_home")


def test_memory_keeps_what_was_used_last():
    cache = MemoryCache(250)
    for name in "abac":
        cache.get_or_make((name,), lambda: np.zeros(1000, np.uint8)[:100])
    assert [name for name in "abc" if cache.get((name,)) is not None] == ["a", "c"]
    assert cache.used == 200
    assert cache.get(("a",)).base is None


def test_disk_keeps_what_was_used_last():
    cache = DiskCache("test-1", 350)
    for name in "abc":
        assert cache.save_bytes(name, bytes(100))
    for age, file in enumerate(map(cache._file, "abc")):
        os.utime(file, (age, age))
    assert cache.load_bytes("a") == bytes(100)
    assert cache.save_bytes("d", bytes(100))
    assert not cache.save_bytes("too large", bytes(351))
    assert [name for name in "abcd" if cache.has(name)] == ["a", "c", "d"]


def test_arrays_come_back_unless_damaged():
    cache = DiskCache("test-1", 10_000)
    assert cache.load(("slide", 1)) is None
    cache.save(("slide", 1), cells=[3, 4])
    assert cache.load(("slide", 1))["cells"].tolist() == [3, 4]
    cache.save_bytes(("slide", 1), cache.load_bytes(("slide", 1))[:-30])
    assert cache.load(("slide", 1)) is None
