"""Which cases are a slide's own glass, under another file's identity."""

import threading
from itertools import compress

from cachetools import LRUCache

from napari_splice.archive.look import Look, show_same_tissue
from napari_splice.archive.store import cases, looks
from napari_splice.archive.store.checksums import DamagedCaseError
from napari_splice.archive.store.collages import Pictures, find_collage
from napari_splice.archive.store.database import Database
from napari_splice.location import canonical
from napari_splice.slide import Slide

_PATCHES_COMPARED = 3


class Rescans:
    """Keeps every case's outline in memory. Use it outside any transaction."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._lock = threading.Lock()
        self._case_ids: list[int] = []
        self._outlines = b""
        self._read_up_to = 0
        self._looks: LRUCache[str, Look] = LRUCache(8)

    def of_slide(self, slide: Slide) -> list[int]:
        """The ids of the cases that are rescans, conversions or earlier files of a slide."""
        with self._database.reading() as connection:
            own = cases.find_case(connection, slide.identity)
            if own is not None and looks.read_picture(connection, own):
                pairs = [pair for pair in looks.read_rescans(connection) if own in pair]
                return [other for pair in pairs for other in pair if other != own]
            here = cases.cases_at(connection, str(canonical(slide.path)))
            former = cases.find_case(connection, slide.former_identity or "")
        with self._lock:
            look = self._looks.get(slide.identity)
        look = look or Look.of(slide)
        with self._lock:
            self._looks[slide.identity] = look
        # Cases from format 1 have no look yet, but their patches tell a file that was saved again.
        resaved = [i for i in here if i != own and self.has_patches_of(slide, i)]
        return sorted(i for i in {*self.of_look(look), *resaved, former} if i and i != own)

    def of_look(self, look: Look) -> list[int]:
        with self._database.reading() as connection, self._lock:
            if rows := looks.read_outlines(connection, self._read_up_to):
                self._read_up_to = rows[-1][0]
                self._case_ids += [case_id for _, case_id, _ in rows]
                self._outlines += b"".join(outline for *_, outline in rows)
            near = {self._case_ids[position] for position in look.candidates(self._outlines)}
            pictures = {i: it for i in sorted(near) if (it := looks.read_picture(connection, i))}
        return list(compress(pictures, look.matches(pictures.values())))

    def has_patches_of(self, slide: Slide, case_id: int) -> bool:
        """Whether a slide shows a case's patches at the very places where they were taken."""
        try:
            with self._database.reading() as connection:
                stored = Pictures(connection, find_collage(connection, case_id))
        except DamagedCaseError:
            return False
        agree = []
        for patch, box in enumerate(stored.boxes[:_PATCHES_COMPARED]):
            thumbnail = stored.thumbnail(patch)
            pixels = slide.read(*box, downsample=box.width / thumbnail.shape[1])
            agree.append(show_same_tissue(thumbnail, pixels))
        return 2 * sum(agree) > len(agree)
