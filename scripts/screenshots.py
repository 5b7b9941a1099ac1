"""Regenerates the pictures of the window in docs/images. Needs a display, or `xvfb-run -a`.

They show the synthetic demo, so that anyone can make them again.
"""

import os
import tempfile
from pathlib import Path

IMAGES = Path(__file__).parents[1] / "docs" / "images"


def main() -> None:
    from napari_splice import open_slide
    from napari_splice.demo import build_demo
    from napari_splice.gui import launch

    demo = build_demo()
    dock = launch.open_demo(open_slide(demo.query), demo.archive)
    workspace = dock.slide.workspace

    def save(name: str) -> None:
        launch.settle(workspace)
        assert workspace.window.grab().save(str(IMAGES / f"{name}.jpg"), quality=90)

    dock.setCurrentWidget(dock.collage)
    save("collage")
    dock.setCurrentWidget(dock.similar)
    dock.similar.gallery.cards[0].pairs[0].click()
    save("match")
    workspace.viewer.close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        # Default settings, and the user's own stay as they are.
        os.environ["NAPARI_CONFIG"] = str(Path(scratch, "napari.yaml"))
        main()
