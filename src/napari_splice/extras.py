"""Libraries that only some features need."""

from importlib.util import find_spec

from napari_splice.errors import SpliceError


def require_extra(module: str, extra: str, feature: str) -> None:
    """Say how to install `extra` if `feature` cannot run for want of `module`."""
    if find_spec(module) is None:
        raise SpliceError(
            f"{feature} needs {module}, which is not installed. "
            f'In your copy of napari-splice, run: pip install ".[{extra}]"'
        )
