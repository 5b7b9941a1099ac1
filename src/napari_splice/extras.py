"""Libraries that only some features need."""

from importlib.util import find_spec

from napari_splice.errors import SpliceError


def is_installed(module: str) -> bool:
    return find_spec(module) is not None


def require_extra(
    module: str, extra: str, feature: str, error: type[SpliceError] = SpliceError
) -> None:
    """Say how to install `extra` if `feature` cannot run for want of `module`."""
    if not is_installed(module):
        raise error(
            f"{feature} needs {module}, which is not installed. "
            f'In your copy of napari-splice, run: pip install ".[{extra}]"'
        )
