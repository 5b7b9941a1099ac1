"""Archives of made-up vectors, searched by the steps of `Archive.search`."""

import numpy as np

from napari_splice.embedding import minmax_barcodes
from napari_splice.embedding.vectors import unit
from napari_splice.search import (
    BarcodeIndex,
    PlaceIndex,
    PlaceQuery,
    Ranker,
    Signature,
    SlideLabels,
    Voting,
    fit_statistics,
)

FEATURES = 96
KINDS = np.random.default_rng(0).normal(0, 1, (4, FEATURES)) + 5


def slide(rng, kind, patches=3, tiles=4, wobble=0):
    """Tissue of a kind, which varies by patient, patch and tile; `wobble` along one feature."""
    values = KINDS[kind] + rng.normal(0, 0.3, FEATURES) + rng.normal(0, 0.2, (patches, 1, FEATURES))
    values = values + rng.normal(0, 0.3, (patches, tiles, FEATURES))
    values[..., 0] += rng.normal(0, wobble, (patches, tiles))
    vectors = values.mean(axis=1).astype(np.float16)
    shares = np.full(patches, 1 / patches)
    return Signature(minmax_barcodes(vectors), vectors, shares, list(values.astype(np.float16)))


class Arrays:
    def __init__(self, slides, values, patients=None, regions=False):
        self.slides = slides
        self.labels = SlideLabels(values, patients or [None] * len(slides))
        offsets = np.cumsum([0] + [len(one.barcodes) for one in slides])
        index = BarcodeIndex(np.concatenate([one.barcodes for one in slides]), offsets)
        self.places = (
            {0: PlaceIndex.of([np.concatenate(s.tiles, dtype="f4") for s in slides])}
            if regions
            else {}
        )
        self.statistics = fit_statistics(index, self.load, self.labels, places=self.places)
        self.ranker = Ranker(index, self.statistics.whitening, self.load)

    def load(self, slides, tiles):
        return [self.slides[s] if tiles else self.slides[s]._replace(tiles=()) for s in slides]

    def rank(self, query, scale="refined", eligible=True):
        eligible = np.ones(len(self.slides), bool) & eligible
        return self.ranker.rank(self.ranker.whitening.project(query), scale, eligible, self.labels)

    def decide(self, query, *, region=False, left_out=False, labels=None, allowed=True):
        left_out = np.zeros(len(self.slides), bool) | left_out
        kind, eligible, space = 0 if region else "slide", ~left_out & allowed, self.ranker.whitening
        if region:
            vector = space.apply(query.tiles[0].mean(axis=0))
            asked = [PlaceQuery(vector, unit(vector), eligible)]
            ranked = self.places[0].search(space, asked, self.labels)[0].ranked
        else:
            ranked = self.rank(query, "refined", eligible)
        voting = Voting(labels or self.labels, self.statistics.trials[kind], allowed)
        return voting.decide(ranked, left_out)


def three_kinds(count=45, regions=False, **options):
    rng = np.random.default_rng(1)
    slides = [slide(rng, index % 3, **options) for index in range(count)]
    return Arrays(slides, ["abc"[index % 3] for index in range(count)], regions=regions), rng
