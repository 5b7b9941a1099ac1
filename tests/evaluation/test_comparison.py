from collections import Counter

import pytest
from PIL import Image

from napari_splice.errors import ArchiveError
from napari_splice.evaluation import compare, evaluate, selections
from tests.archive.slides import tissue
from tests.evaluation.moving import move


@pytest.fixture
def embedded(monkeypatch):
    """Counts each field of each slide as it is embedded."""
    counts, embed = Counter(), selections.embed_collage

    def counting(slide, collage, *rest):
        counts.update((slide.name, box) for box in collage.boxes)
        return embed(slide, collage, *rest)

    monkeypatch.setattr(selections, "embed_collage", counting)
    return counts


def test_ten_methods_embed_no_field_twice(archive, tmp_path, embedded, fresh_home, encoder):
    archive.reembed(encoder)  # Tells the fresh home where the weights are.
    archive.remove([*range(5, 13), *range(17, 25)])
    Image.fromarray(tissue("pink", 0, (12 * 1024, 256))).save(tmp_path / "long.png")
    archive.add(tmp_path / "long.png", mpp=0.5)
    archive.set_value(25, "diagnosis", "pink tumour")
    assert len(compare(archive, lattice=False).trials) == 9
    trials = {trial.method.title: trial for trial in compare(archive).trials}
    assert len(embedded) == 8 + 12
    assert set(embedded.values()) == {1}

    def patches_of_long(title):
        return round(9 * trials[title].patches - 8)

    assert patches_of_long("Whole lattice") == 12
    assert patches_of_long("Mosaic, nine patches") == 9
    assert patches_of_long("SPLICE, percentile 10") > patches_of_long("SPLICE, percentile 50")
    default = trials["Collage, as indexed"]
    assert default.evaluation.outcomes == evaluate(archive, ranking="barcode").outcomes
    assert trials["Whole lattice"].embedding > default.embedding > 0


def test_slides_that_are_offline_are_left_out_and_named(archive, tmp_path):
    move(archive, [case_id for case_id in range(1, 25) if case_id % 3])
    comparison = compare(archive, lattice=False)
    assert (len(comparison.failed), len(comparison.trials[0].evaluation.outcomes)) == (16, 8)
    move(archive, range(1, 25))
    with pytest.raises(ArchiveError, match=r"Too few slides could be read.*relink"):
        compare(archive)
