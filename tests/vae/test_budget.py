from hypothesis import given, settings
from hypothesis import strategies as st

from napari_splice.vae.budget import fill_budget


@settings(max_examples=150)
@given(st.lists(st.integers(1, 500), min_size=1, max_size=60), st.integers(0, 600), st.booleans())
def test_the_search_keeps_its_promise_on_any_curve(sizes, budget, rising):
    sizes = sorted(sizes) if rising else [min(sizes), *sizes]
    quality, data = fill_budget(
        lambda q: bytes(sizes[q]), budget, range(len(sizes)), start=9, growth=0.1, slack=0.1
    )
    assert len(data) == sizes[quality]
    fitting = [size for size in sizes if size <= budget]
    if not fitting:
        assert quality == 0
    else:
        assert len(data) <= budget
        assert not rising or len(data) >= min(max(fitting), 0.9 * budget)
