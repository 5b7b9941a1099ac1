import os

import numpy as np
import pytest

from napari_splice.cache import DiskCache, MemoryCache, PieceCache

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


@pytest.fixture
def pieces(fresh_home):
    cache = PieceCache("pieces", 50_000)
    yield cache
    cache.close()


def test_only_the_latest_pieces_are_kept(pieces, fresh_home):
    names = list(map(str, range(400)))
    for name in names:
        pieces.save("one", {name: name.encode().ljust(5000)})
    assert pieces.among("one", names) == set(names[-10:])
    assert pieces.load("one", ["0", "399"]) == {"399": b"399".ljust(5000)}
    assert pieces.load("other", names) == {}
    pieces.close()
    assert sum(path.stat().st_size for path in fresh_home.rglob("*.sqlite")) < 150_000


def test_damaged_pieces_are_never_given(pieces, fresh_home):
    pieces.save("one", {"a": b"tissue", "b": b"glass"})
    pieces.close()
    (path,) = fresh_home.rglob("*.sqlite")
    path.write_bytes(path.read_bytes().replace(b"tissue", b"tissuf"))
    assert pieces.load("one", ["a", "b"]) == {"b": b"glass"}
    pieces.close()
    path.write_bytes(b"no database" * 100)
    assert pieces.load("one", ["b"]) == {}
    pieces.save("one", {"b": b"glass"})
    assert pieces.load("one", ["b"]) == {"b": b"glass"}
