"""The VAE of Nasr et al. (2023): a ResNet that turns each 64 px patch into one latent vector."""

from napari_splice.neural import Layers, Tensor
from napari_splice.neural.layers import Layer

PATCH = 64
STRIDE = 4
# Blocks in each stage, and how much a block widens its output.
_DEPTHS = {18: ((2, 2, 2, 2), 1), 50: ((3, 4, 6, 3), 4)}


class _Convolution:
    """A convolution and its batch norm, which scale the image by 1/2, 1 or 2."""

    def __init__(
        self, layers: Layers, name: str, inputs: int, outputs: int, side: int, scale: float = 1
    ) -> None:
        self._doubled = layers.doubled if scale > 1 else None
        number, stride = int(scale > 1), 2 if scale < 1 else 1
        self._conv = layers.conv(f"{name}.{number}", inputs, outputs, side, stride, bias=False)
        self._norm = layers.batch_norm(f"{name}.{number + 1}", outputs)

    def __call__(self, images: Tensor) -> Tensor:
        return self._norm(self._conv(self._doubled(images) if self._doubled else images))


class _Residual:
    """ResNet's basic block, or its bottleneck block if `widening` is above 1."""

    def __init__(
        self, layers: Layers, name: str, inputs: int, width: int, widening: int, scale: float
    ) -> None:
        outputs = width * widening
        if widening > 1:
            body = [(inputs, width, 1, 1), (width, width, 3, scale), (width, outputs, 1, 1)]
        elif scale > 1:
            body = [(inputs, inputs, 3, 1), (inputs, outputs, 3, scale)]
        else:
            body = [(inputs, outputs, 3, scale), (outputs, outputs, 3, 1)]
        self._relu, self._shortcut = layers.relu, None
        self._body = [_Convolution(layers, f"{name}.body.{2 * n}", *c) for n, c in enumerate(body)]
        if inputs != outputs or scale != 1:
            self._shortcut = _Convolution(layers, f"{name}.shortcut", inputs, outputs, 1, scale)

    def __call__(self, features: Tensor) -> Tensor:
        change = self._body[0](features)
        for convolution in self._body[1:]:
            change = convolution(self._relu(change))
        return self._relu(change + (self._shortcut(features) if self._shortcut else features))


class PaperVAE:
    """Patches are `side` px square, in grey levels; the z-score is stored with the weights.

    `channels` is the width of the first stage; the paper's is 64. With a `stride` of 4 the stem
    shrinks a patch as ResNet's own does, and the latents are taken from the whole last map, which
    stays 4 × 4. With 1 they are taken from that map's mean, which hides where a nucleus lies.
    """

    def __init__(
        self,
        layers: Layers,
        latent_size: int = 64,
        depth: int = 18,
        channels: int = 64,
        side: int = PATCH,
        stride: int = 1,
    ) -> None:
        counts, widening = _DEPTHS[depth]

        def stages(
            name: str, inputs: int, widths: tuple[int, ...], scales: tuple[float, ...]
        ) -> list[_Residual]:
            blocks = list[_Residual]()
            for count, width, first in zip(counts, widths, scales, strict=True):
                for scale in (first, *[1] * (count - 1)):
                    place = f"{name}.{len(blocks)}"
                    blocks.append(_Residual(layers, place, inputs, width, widening, scale))
                    inputs = width * widening
            return blocks

        widths = channels, 2 * channels, 4 * channels, 8 * channels
        deepest = widths[-1] * widening
        self.latent_size, self._layers = latent_size, layers
        self._to_scores, self._from_scores = layers.standardise(3)
        self._pooled = stride == 1
        down: tuple[float, ...]
        if self._pooled:
            self._stem: Layer = _Convolution(layers, "encoder.0", 3, channels, 3)
            last, down, up = side // 16, (1, 0.5, 0.5, 0.5), (2, 2, 2, 2)
        else:
            conv = layers.conv(
                "encoder.0.0", 3, channels, 2 * stride, stride, stride // 2, bias=False
            )
            norm = layers.batch_norm("encoder.0.1", channels)
            self._stem = lambda images: norm(conv(images))
            last, down, up = side // stride // 4, (1, 0.5, 0.5, 1), (1, 2, 2, 1)
        self._seed_shape = deepest, last, last
        self._seed_size = deepest * last**2
        self._down = stages("encoder.2", channels, widths, down)
        features = deepest if self._pooled else self._seed_size
        self._to_latent = layers.linear("encoder.5", features, 2 * latent_size)
        self._to_seed = layers.linear("decoder.0", latent_size, self._seed_size)
        self._up = stages("decoder.2", deepest, (*widths[2::-1], channels), up)
        self._to_rgb = (
            layers.conv("decoder.3", channels * widening, 3, 3)
            if self._pooled
            else layers.transposed_conv("decoder.3", channels * widening, 3, 2 * stride, stride)
        )

    def encode(self, patches: Tensor) -> Tensor:
        """A row for each patch: the means of its latents, then their log-variances."""
        features = self._layers.relu(self._stem(self._to_scores(patches)))
        for block in self._down:
            features = block(features)
        if not self._pooled:
            return self._to_latent(self._layers.reshape(features, -1, self._seed_size))
        return self._to_latent(self._layers.mean_pool(features))

    def decode(self, latents: Tensor) -> Tensor:
        features = self._layers.reshape(self._to_seed(latents), -1, *self._seed_shape)
        for block in self._up:
            features = block(features)
        return self._from_scores(self._to_rgb(features))
