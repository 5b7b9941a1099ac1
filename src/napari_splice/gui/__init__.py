"""The window: the only package that imports napari or Qt."""

import sys

# Linux's torch brings triton, which timm imports. Its LLVM crashes the process once Mesa's OpenGL
# has loaded another. Nothing here compiles kernels, and torch does without it.
sys.modules.setdefault("triton", None)  # type: ignore[arg-type]
