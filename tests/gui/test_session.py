import json
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from napari_splice.gui.canvas.places import Fit, Link, Place
from napari_splice.gui.canvas.view import View
from napari_splice.gui.models.session import Session
from napari_splice.location import as_location

pytestmark = pytest.mark.usefixtures("fresh_home")
anything = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=6),
    lambda inner: (
        st.lists(inner, max_size=4) | st.dictionaries(st.sampled_from(["matrix", "fit"]), inner)
    ),
    max_leaves=8,
)


def slide(name):
    return SimpleNamespace(fingerprint=name, size=(10_000, 6000))


def test_a_part_that_fails_costs_no_other_its_state():
    session, restored = Session(), []
    session.keep("bad", lambda: {"count": 1}, lambda state: state["absent"])
    session.keep("good", lambda: {"count": 2}, restored.append)
    session.save()
    session.restore(Session().stored())
    assert restored == [{"count": 2}]


@pytest.mark.parametrize(
    "text", ["", "{", "[1]", "[" * 100_000, '{"version": 2, "part": {}}'], ids=len
)
def test_a_damaged_session_is_replaced_and_a_newer_left_alone(text):
    session = Session()
    session.file.path.parent.mkdir(parents=True)
    session.file.path.write_text(text)
    assert session.stored() == {}
    session.keep("part", lambda: {"count": 1}, print)
    session.save()
    if "version" in text:
        assert session.file.path.read_text() == text
    else:
        assert session.stored() == {"part": {"count": 1}}


def test_recent_slides_are_few_and_hold_no_signature(tmp_path):
    session = Session()
    for number in (*range(20), 18):
        session.note_opened(tmp_path / f"{number}.svs")
    session.note_opened(as_location("https://me:secret@slides.example/a.svs?sig=secret"))
    recent = Session().recent()
    assert len(recent) == 12
    assert [each.name for each in recent[:4]] == ["a.svs", "18.svs", "19.svs", "17.svs"]
    assert not any("secret" in file.read_text() for file in session.file.path.parent.iterdir())


def test_a_place_keeps_what_a_slanted_view_saw_and_links_both_ways():
    first, second = Place.of(slide("a")), Place.of(slide("b"))
    view = View((5000, 3000), 0.5, 45, size=(1000, 400))
    assert first.see(view) and not first.see(view)
    first.set_link(second, Link(np.array([[0, 2.0, 5], [-2, 0, 7]]), Fit.POINTS))
    first.save()
    second.save()
    del first, second
    first, second = Place.of(slide("a")), Place.of(slide("b"))
    assert first.seen.sum() * first.cell**2 == pytest.approx(2000 * 800, rel=0.03)
    for screen, seen in (((990, 200), True), ((500, 430), False)):
        x, y = (view.to_slide(screen) // first.cell).astype(int)
        assert first.seen[y, x] == seen
    assert second.links["a"].matrix @ (9, 5, 1) == pytest.approx((1, 2))


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=60)
@given(st.dictionaries(st.sampled_from(["view", "mirrored", "whole", "seen", "links"]), anything))
def test_any_stored_place_gives_a_usable_one(tmp_path, state):
    (tmp_path / "a.json").write_text(json.dumps({**state, "version": 1}))
    place = Place(tmp_path / "a.json", (10_000, 6000))
    assert np.isfinite(place.view.corners).all() and place.seen.shape == (300, 500)
