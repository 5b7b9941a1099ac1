"""Drawing some of a pane's layers off screen, at any resolution."""

from collections.abc import Sequence

import numpy as np
from napari.layers import Layer
from numpy.typing import NDArray
from vispy.gloo import FrameBuffer, RenderBuffer
from vispy.scene import SceneCanvas

from napari_splice.gui.canvas import private
from napari_splice.gui.canvas.pane import Pane


def render_layers(
    pane: Pane, layers: Sequence[Layer], size: tuple[int, int]
) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    """`layers` alone as RGB, on black and on white. The two tell what they do to any picture."""
    scene = private.scene_root(pane.widget)
    wanted = [pane.widget.canvas.layer_to_visual[layer].node for layer in layers]
    others = [*scene.children, *scene.parent.children]
    hidden = [node for node in others if node.visible and node not in (scene, *wanted)]
    for node in hidden:
        node.visible = False
    try:
        return _render(scene.canvas, size, "black"), _render(scene.canvas, size, "white")
    finally:
        for node in hidden:
            node.visible = True


def _render(canvas: SceneCanvas, size: tuple[int, int], background: str) -> NDArray[np.uint8]:
    """vispy's own `render` makes a larger picture without enlarging what is in it."""
    canvas.set_current()
    buffer = FrameBuffer(color=RenderBuffer(size[::-1]), depth=RenderBuffer(size[::-1]))
    canvas.push_fbo(buffer, (0, 0), canvas.size)
    try:
        canvas.transforms.configure((0, 0, *size), size, (0, 0, *canvas.physical_size))
        canvas.context.clear(color=background, depth=True)
        canvas.draw_visual(canvas.scene)
        return buffer.read()[..., :3]
    finally:
        canvas.pop_fbo()
