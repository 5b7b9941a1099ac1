import sys
import threading
import time

import numpy as np

from napari_splice.remote.requesting import CONNECTIONS
from napari_splice.slide import open_slide
from tests.slide.samples import whole


def settle():
    """Wait for the downloads in the background."""
    _join_downloads()
    if store := sys.modules.get("napari_splice.slide.readers.zarr_store"):
        together = threading.Barrier(CONNECTIONS)
        list(store._READERS.map(lambda _: together.wait(), range(CONNECTIONS)))


def _join_downloads():
    while any(thread.name == "downloads" for thread in threading.enumerate()):
        time.sleep(0.005)


def facts(slide):
    return slide.identity, slide.name, slide.format, slide.size, slide.mpp, slide.stored_sizes


def assert_same(url, path):
    with open_slide(url) as remote, open_slide(path) as local:
        assert facts(remote) == facts(local)
        assert (remote.remote, local.remote) == (True, False)
        for downsample in (1, 3, 4):
            assert np.array_equal(*(whole(s, downsample=downsample) for s in (remote, local)))
        assert not remote.damaged
