"""What a weights file says of itself."""

import json
from typing import BinaryIO, NamedTuple

from napari_splice.errors import ModelError

KEY = "napari-splice"
VERSION = 1
_LONGEST = 10_000_000


class Header(NamedTuple):
    kind: str
    shape: dict[str, int]
    digest: str
    """SHA-256 of the tensors."""


def read_header(file: BinaryIO, name: str) -> Header:
    # The safetensors library reads metadata only from a path, and a compressed slide has bytes.
    try:
        length = int.from_bytes(file.read(8), "little")
        text = json.loads(file.read(min(length, _LONGEST))).get("__metadata__", {}).get(KEY)
        if text is None:
            raise ModelError(
                f"{name} holds another program's weights. "
                "Choose a model that `napari-splice train` wrote."
            )
        stored = json.loads(text)
        if stored["version"] > VERSION:
            raise ModelError(f"{name} is from a newer napari-splice. Update to use it.")
        return Header(str(stored["kind"]), dict(stored["shape"]), str(stored["digest"]))
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise damaged_model(name) from error


def damaged_model(name: str) -> ModelError:
    return ModelError(
        f"{name} is damaged, or is not a model that `napari-splice train` wrote. "
        "Copy it again, or choose another."
    )
