import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from napari_splice.annotation import Annotation, SavedAnnotations
from napari_splice.annotation.store import Store
from napari_splice.errors import AnnotationError
from napari_splice.slide import open_slide

pytestmark = pytest.mark.usefixtures("fresh_home")


def test_annotations_come_back_whole_on_a_renamed_copy(slide, tmp_path):
    made = [
        Annotation(shapely.box(0, 0, 9, 9) - shapely.box(1, 1, 2, 2), "Tümör\ud800", "A:b"),
        Annotation.arrow((1 / 3, 2), (3, 4)),
        replace(Annotation.point((5, 6)), colour="#010203", extra={"isLocked": True}),
    ]
    SavedAnnotations(slide).add(*made)
    with open_slide(shutil.copy(slide.path, tmp_path / "renamed.svs")) as copy:
        assert list(SavedAnnotations(copy)) == made


@given(st.lists(st.sampled_from(["add", "rename", "remove", "undo", "redo"]), max_size=8))
def test_undo_and_redo_walk_through_the_saved_states(slide, steps):
    saved = SavedAnnotations(slide)
    states, at = [saved.by_id], 0
    for step in steps:
        if step in ("undo", "redo"):
            getattr(saved, step)()
            at = min(max(at + (1 if step == "redo" else -1), 0), len(states) - 1)
        else:
            last = next(reversed(saved.by_id.values()), None)
            if step == "add" or last is None:
                saved.add(Annotation.point((1, 2)))
            elif step == "rename":
                saved.add(replace(last, name=last.name + "x"))
            else:
                saved.remove(last)
            states, at = [*states[: at + 1], saved.by_id], at + 1
        assert saved.by_id == states[at]
    assert SavedAnnotations(slide).by_id == states[at]


def test_two_windows_keep_each_others_work(slide):
    windows = SavedAnnotations(slide), SavedAnnotations(slide)
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda w: [w.add(Annotation.point((n, 0))) for n in range(10)], windows))
    for window in windows:
        window.refresh()
        assert len(window) == 20 and not window.refresh()

    windows[0].add(mine := Annotation.point((1, 1)))
    windows[1].add(theirs := replace(mine, name="Mitosis"))
    windows[0].undo()
    assert SavedAnnotations(slide).by_id[mine.id] == theirs


def test_a_crash_in_the_middle_of_a_change_leaves_the_state_before(slide):
    SavedAnnotations(slide).add(kept := Annotation.point((1, 1)))
    crash = (
        "import os, sqlite3, sys; c = sqlite3.connect(sys.argv[1]);"
        "c.execute('PRAGMA cache_size = 1');"
        "c.execute('UPDATE annotations SET wkb = zeroblob(1e6)');"
        "os._exit(1)"
    )
    path = Store(slide.identity, "").path
    subprocess.run([sys.executable, "-c", crash, path], check=False)
    assert path.stat().st_size > 500_000
    assert list(SavedAnnotations(slide)) == [kept]


def test_a_change_that_cannot_be_saved_is_kept_and_saved_later(slide, fresh_home):
    saved = SavedAnnotations(slide)
    fresh_home.write_text("A file where the folder should be")
    with pytest.raises(AnnotationError, match=r"a\.svs.*cannot be written"):
        saved.add(point := Annotation.point((1, 1)))
    assert list(saved) == [point] and not saved.is_saved
    fresh_home.unlink()
    saved.refresh()
    assert list(SavedAnnotations(slide)) == [point]


def test_a_newer_or_damaged_record_is_refused_untouched(slide):
    saved, path = SavedAnnotations(slide), Store(slide.identity, "").path
    saved.add(Annotation.point((1, 1)))
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA user_version = 2")
    for content, cause in ((path.read_bytes(), "newer"), (b"damaged" * 99, "cannot be")):
        path.write_bytes(content)
        with pytest.raises(AnnotationError, match=cause):
            SavedAnnotations(slide)
        with pytest.raises(AnnotationError, match=cause):
            saved.add(Annotation.point((2, 2)))
        assert path.read_bytes() == content
