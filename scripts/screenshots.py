"""Regenerates the pictures of the window in docs/images. Needs a display, or `xvfb-run -a`.

They show the synthetic demo, so that anyone can make them again.
"""

import os
import tempfile
from pathlib import Path

import numpy as np

IMAGES = Path(__file__).parents[1] / "docs" / "images"


def main() -> None:
    from napari_splice import open_slide
    from napari_splice.demo import build_demo
    from napari_splice.gui import launch

    demo = build_demo()
    dock = launch.open_demo(open_slide(demo.query), demo.archive)
    canvas = dock.parts.canvas

    def save(name: str) -> None:
        for _ in range(2):  # napari decides which tiles it needs only when it draws.
            launch.settle(canvas)
            canvas.window.grab()
        launch.settle(canvas)
        assert canvas.window.grab().save(str(IMAGES / f"{name}.jpg"), quality=90)

    search, matches = dock.similar.model, dock.similar.matches
    search.clear()
    dock.setCurrentWidget(dock.collage)
    save("collage")
    dock.collage.layers.passes.set_visible(False)
    dock.collage.layers.patches.set_visible(False)
    collage = dock.collage.model.collage
    field = collage.boxes[collage.shares.argmax()]
    turn = np.linspace(0, 2 * np.pi, 60, endpoint=False)
    loop = (0.24 + 0.02 * np.sin(3 * turn)) * np.array([np.cos(turn), np.sin(turn)])
    dock.setCurrentWidget(dock.similar)
    search.find([field[:2] + (loop.T + 0.5) * field.width])
    launch.settle(canvas)
    matches.step(1)
    save("match")
    search.clear()
    dock.setCurrentWidget(dock.reconstruction)
    dock.reconstruction.panes.take_region(dock.collage.model.collage.boxes[0])
    save("reconstruction")
    dock.parts.panes.close()
    canvas.go_to()
    dock.setCurrentWidget(dock.latent_map)
    mapped = dock.latent_map.model
    mapped.draw()
    launch.settle(canvas, 900)  # The very first layout compiles its code.
    places = mapped.map.places
    remotest = places[np.linalg.norm(places - np.median(places, 0), axis=1).argmax()]
    mapped.circle(np.flatnonzero(np.linalg.norm(places - remotest, axis=1) < 3))
    save("map")
    canvas.viewer.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        # Default settings, and the user's own stay as they are.
        os.environ["NAPARI_CONFIG"] = str(Path(scratch, "napari.yaml"))
        main()
