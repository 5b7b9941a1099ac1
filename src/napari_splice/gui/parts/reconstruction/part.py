"""The Reconstruction part: what compression would keep of a region."""

from PIL import Image
from qtpy.QtCore import QSignalBlocker, Qt
from qtpy.QtGui import QShowEvent
from qtpy.QtWidgets import QCheckBox, QComboBox, QSlider, QSpinBox, QWidget

from napari_splice.compression import (
    DEFAULT_FIDELITY,
    DEFAULT_RATIO,
    RATIOS,
    STANDARD_CODECS,
    USUAL_SIDE,
)
from napari_splice.gui.canvas.opening import SlideOpener
from napari_splice.gui.canvas.picker import Picker
from napari_splice.gui.models.collage import CollageModel
from napari_splice.gui.models.reconstruction import ReconstructionModel
from napari_splice.gui.parts.part import Part
from napari_splice.gui.parts.reconstruction.panes import BRIGHTEST_ERROR, Mode, ReconstructionPanes
from napari_splice.gui.parts.reconstruction.results import Evidence, Figures, RatioRow
from napari_splice.gui.parts.reconstruction.whole_slide import Outcome, WholeSlideControls
from napari_splice.gui.widgets.controls import (
    WARNING_STYLE,
    Fold,
    Text,
    button,
    choice,
    column,
    narrow_list,
    row,
    show_choice,
    show_number,
    toggle,
)
from napari_splice.gui.widgets.dialogs import choose_file, choose_output
from napari_splice.gui.widgets.floating import Notice
from napari_splice.gui.widgets.task_bar import TaskBar
from napari_splice.slide import Box
from napari_splice.slide.outputs import write_png
from napari_splice.vae import trained_models

_SWIPE_STEPS = 200
_FLATTERED = "This copy has lost detail already, so these figures flatter. Use its original."


class ReconstructionPart(Part):
    def __init__(
        self,
        opener: SlideOpener,
        notice: Notice,
        model: ReconstructionModel,
        collage: CollageModel,
        picker: Picker,
        panes: ReconstructionPanes,
        whole: WholeSlideControls,
    ) -> None:
        super().__init__(opener)
        self.model, self.panes, self.whole = model, panes, whole
        self._notice, self._collage, self._picker = notice, collage, picker
        self.bar = TaskBar(self.model.task)
        self.remark = Text()
        self.warning = Text(style=WARNING_STYLE)
        self.zoom = button("Zoom to the outlined part", self.panes.zoom_to_region)
        self.figures = Figures()
        self.point = toggle("Point at\na nucleus", self._arm_pointing, "Click it on the slide")
        self.ratios = RatioRow(self.model, self.point)
        self.evidence = Evidence()
        self.lay_out_for_slide(
            "to see what compression keeps of it",
            *self._region_controls(),
            self.evidence,
            *self._display_controls(),
            self.bar,
            self.remark,
            self.zoom,
            self.figures,
            self.warning,
            self.ratios,
            self.whole,
            self._rare_controls(),
            grow=self.more,
        )
        # Compressing goes on after the last slide is closed.
        self.advice.layout().insertWidget(2, Outcome(self.whole.model))
        self.panes.swiped.connect(self._show_swipe)
        for source in (self.model, self.panes, self._picker):
            source.changed.connect(self._refresh)
        self._collage.changed.connect(self._list_patches)
        self._list_patches()
        self._refresh()

    def _region_controls(self) -> tuple[QWidget, ...]:
        self.view = button("This view", self.panes.take_view, "Compress what you see")
        self.draw = toggle("Draw a region", self._arm, "Drag a box on the slide, or click a spot")
        self.patches = QComboBox()
        self.patches.activated.connect(self._take_patch)
        self.follow = QCheckBox("Follow as I pan")
        self.follow.clicked.connect(self.panes.set_following)
        self.ratio = QSpinBox(minimum=RATIOS[0], maximum=RATIOS[-1], suffix=":1", singleStep=16)
        self.ratio.setKeyboardTracking(False)
        self.ratio.setValue(DEFAULT_RATIO)
        self.ratio.valueChanged.connect(self.model.set_ratio)
        ways = {f"Default ({DEFAULT_FIDELITY} dB or better)": False, "Fixed ratio": True}
        self.quality = choice(ways, False, self._choose_quality)
        where = row(self.view, self.draw, self.patches)
        return where, self.follow, row("Quality", self.quality, self.ratio)

    def _display_controls(self) -> tuple[QWidget, ...]:
        peers = {"Nothing": None} | {peer.title: name for name, peer in STANDARD_CODECS.items()}
        self.peer = choice(peers, self.model.peer, self._choose_peer)
        self.modes = {
            mode: toggle(mode.value, lambda _, mode=mode: self.panes.set_mode(mode))  # type: ignore[misc]
            for mode in Mode
        }
        self.swipe = QSlider(Qt.Orientation.Horizontal, maximum=_SWIPE_STEPS)
        self._show_swipe()
        self.swipe.valueChanged.connect(self._move_swipe)
        self.legend = Text()
        compare = row("At the same bytes, compare with", self.peer)
        self._ways = column(row(*self.modes.values()), self.swipe, self.legend)
        return compare, self._ways

    def _rare_controls(self) -> QWidget:
        self.weights = narrow_list()
        self.weights.activated.connect(self._choose_weights)
        self.browse = button("From a file…", self._browse)
        self.save = button("Save the reconstruction…", self._save)
        self.more = Fold("Model and saving", row("Model", self.weights, self.browse), self.save)
        self.more.toggled.connect(self._list_weights)
        return self.more

    def showEvent(self, event: QShowEvent) -> None:
        # A training or a validation may have ended since.
        self.evidence.read.cache_clear()
        self._list_weights()
        self._refresh()
        super().showEvent(event)

    def _list_weights(self) -> None:
        chosen = self.model.weights
        self.weights.clear()
        self.weights.addItem("Shipped", None)
        for name in dict.fromkeys([*trained_models(), *([chosen] if chosen else [])]):
            self.weights.addItem(name, name)
        show_choice(self.weights, chosen)

    def _list_patches(self) -> None:
        collage = self._collage.collage
        count = 0 if collage is None else len(collage.boxes)
        self.patches.clear()
        self.patches.addItems(["Collage patch", *(f"Patch {n + 1}" for n in range(count))])
        self.patches.setEnabled(count > 0)
        self.patches.setToolTip("" if count else "Draw the slide's collage first, under Collage")

    def _take_patch(self, index: int) -> None:
        self.patches.setCurrentIndex(0)
        if index and self._collage.collage is not None:
            self.panes.take_region(self._collage.collage.boxes[index - 1])

    def _arm(self, armed: bool) -> None:
        if armed:
            self._picker.pick(self.panes.take_region, USUAL_SIDE // 2)
        else:
            self._picker.stop()

    def _arm_pointing(self, armed: bool) -> None:
        if armed:
            self._picker.pick(self._point_at, 2)
        else:
            self._picker.stop()

    def _point_at(self, box: Box) -> None:
        self.model.point_at(box.x + box.width // 2, box.y + box.height // 2)

    def _choose_quality(self) -> None:
        self.model.set_ratio(self.ratio.value() if self.quality.currentData() else None)

    def _choose_peer(self) -> None:
        self.model.set_peer(self.peer.currentData())

    def _choose_weights(self) -> None:
        self.model.set_weights(self.weights.currentData())

    def _move_swipe(self, position: int) -> None:
        self.panes.set_swipe(position / _SWIPE_STEPS)

    def _show_swipe(self) -> None:
        with QSignalBlocker(self.swipe):
            self.swipe.setValue(round(self.panes.swipe * _SWIPE_STEPS))

    def _browse(self) -> None:
        if path := choose_file(self, "Choose a model", "Models (*.safetensors)"):
            self.model.set_weights(str(path))

    def _save(self) -> None:
        ours, slide = self.model.ours, self._current.slide
        if ours is None or slide is None:
            return
        suggestion = f"{slide.path.stem}-{ours.ratio:.0f}.png"
        if path := choose_output(self, "Save the reconstruction", suggestion, {"Picture": ".png"}):
            picture = Image.fromarray(ours.pixels)
            self._notice.save(path, lambda _: write_png(path, picture, True, slide))

    def _refresh(self) -> None:
        model, panes = self.model, self.panes
        self.draw.setChecked(self._picker.receiver == panes.take_region)
        self.follow.setChecked(panes.following)
        self.point.setChecked(self._picker.receiver == self._point_at)
        show_choice(self.quality, model.ratio is not None)
        show_number(self.ratio, model.ratio or self.ratio.value())
        self.quality.setEnabled(model.any_ratio)
        self.ratio.setVisible(model.any_ratio and model.ratio is not None)
        fixed = round(model.ours.ratio) if model.ours and not model.any_ratio else None
        self.evidence.judge(model.weights, fixed or model.ratio)
        show_choice(self.peer, model.peer)
        if self.weights.currentData() != model.weights:
            self._list_weights()
        self._ways.setVisible(model.box is not None)
        for mode, control in self.modes.items():
            control.setChecked(mode is panes.mode)
        self.swipe.setVisible(panes.mode is Mode.SWIPE)
        legend = f"Black is exact; yellow is off by {BRIGHTEST_ERROR} of 255 grey levels or more."
        self.legend.setText(legend if panes.mode is Mode.ERRORS else "")
        self.remark.setText(self._remark())
        self.zoom.setVisible(model.box is not None and model.partial)
        self.ratios.setVisible(model.box is not None and model.any_ratio)
        self.save.setEnabled(model.ours is not None)
        self.figures.setVisible(model.box is not None)
        self.figures.fill(1, "VAE", model.ours.figures() if model.ours else None)
        title = STANDARD_CODECS[model.peer].title if model.peer else ""
        self.figures.fill(2, title, model.theirs.figures() if model.theirs else None)
        larger = model.ours and model.theirs and model.theirs.size > model.ours.size
        warnings = {
            f"{title} cannot write so few bytes: this is its least.": larger,
            _FLATTERED: model.from_copy and model.box,
        }
        self.warning.setText(" ".join(warning for warning, due in warnings.items() if due))

    def _remark(self) -> str:
        box = self.model.box
        if box is None:
            return "Move to some tissue and click This view, to see what compression keeps of it."
        size = f"{box.width} × {box.height} px at full resolution"
        return (
            f"Too large to take whole: the outlined {size}." if self.model.partial else f"{size}."
        )
