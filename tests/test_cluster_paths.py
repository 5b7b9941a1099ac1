import pickle
from pathlib import Path, PureWindowsPath

from napari_splice.batch import Failure
from napari_splice.cluster import _portable


def test_paths_travel_between_systems_as_text():
    sent = _portable(Failure(PureWindowsPath(r"\\server\slides\a.svs"), "reason"))
    assert b"WindowsPath" not in sent
    assert pickle.loads(sent) == Failure(Path("//server/slides/a.svs"), "reason")
    assert b"PosixPath" not in _portable([Path("a.svs")])
