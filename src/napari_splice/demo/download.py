"""One real slide: CMU-1 from OpenSlide's test data (skin, H&E, 20×, CC0)."""

from dataclasses import dataclass
from pathlib import Path

from napari_splice.errors import SlideError
from napari_splice.files import cache_folder
from napari_splice.progress import Progress, silent

CMU1_URL = "https://openslide.cs.cmu.edu/download/openslide-testdata/Aperio/CMU-1.svs"
CMU1_SHA256 = "00a3d54482cd707abf254fe69dccc8d06b8ff757a1663f1290c23418c480eb30"


def fetch_cmu1(progress: Progress = silent) -> Path:
    """The slide's path in the cache folder, after a download of 178 MB the first time."""
    import pooch

    pooch.get_logger().setLevel("WARNING")
    downloader = pooch.HTTPDownloader(progressbar=_Bar(progress), chunk_size=2**18, timeout=30)
    folder = cache_folder("samples")
    try:
        path = pooch.retrieve(
            CMU1_URL, f"sha256:{CMU1_SHA256}", "CMU-1.svs", folder, None, downloader
        )
    except OSError as error:  # The errors of `requests` are among these.
        raise SlideError(
            f"CMU-1.svs could not be downloaded to {folder} ({type(error).__name__}). Check the "
            f"connection and the disk, or save {CMU1_URL} with a browser and open that."
        ) from error
    except ValueError as error:
        raise SlideError(
            f"What came from {CMU1_URL} is not the published CMU-1.svs, and was discarded. "
            "Try again, perhaps on another network."
        ) from error
    return Path(path)


@dataclass
class _Bar:
    """What pooch expects of a progress bar."""

    progress: Progress
    total: int = 0
    done: int = 0

    def update(self, count: int) -> None:
        self.done += count
        self.progress("Downloading CMU-1.svs", min(self.done, self.total), self.total)

    def reset(self) -> None:
        self.done = 0

    def close(self) -> None:
        """Nothing is left open."""
