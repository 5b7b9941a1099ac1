"""Files from the Hugging Face hub. Only their names go there, and nothing once they are cached."""

import contextlib
import threading
from collections.abc import Sequence
from concurrent.futures import Future, wait
from pathlib import Path
from typing import Any

from napari_splice.errors import ModelError
from napari_splice.progress import Cancelled, Progress


def fetch(
    repository: str, names: Sequence[str], progress: Progress, revision: str | None = None
) -> Path | None:
    """The first of the files that the repository has, from the cache if it is there."""
    from huggingface_hub import errors, try_to_load_from_cache

    try:
        known = {
            name: try_to_load_from_cache(repository, name, revision=revision) for name in names
        }
        for cached in known.values():
            if isinstance(cached, str):
                return Path(cached)
        # Any other answer but None means that the hub has said there is no such file.
        for name in (name for name, cached in known.items() if cached is None):
            with contextlib.suppress(errors.RemoteEntryNotFoundError):
                return _download(repository, name, revision, progress)
    except Cancelled:
        raise
    except errors.GatedRepoError as error:
        raise ModelError(
            f"{repository} is gated. Ask for access at huggingface.co/{repository}, "
            "sign in with `hf auth login`, and try again."
        ) from error
    except (errors.RepositoryNotFoundError, errors.HFValidationError) as error:
        raise ModelError(
            f"The Hugging Face hub has no public model {repository}, and there is no such file. "
            "Check the encoder's name."
        ) from error
    except errors.LocalEntryNotFoundError as error:
        answer = getattr(error.__cause__, "response", None)
        cause = (
            "cannot be reached. Connect once to fetch it"
            if answer is None
            else f"answered with HTTP status {answer.status_code}. If that is 403, your account "
            "or your network's proxy forbids the download: ask for access"
        )
        raise ModelError(
            f"The encoder {repository} is not on this computer, and the Hugging Face hub {cause}, "
            "or copy its weights here and name the encoder once as NAME=FILE."
        ) from error
    except Exception as error:  # The hub's HTTP clients share no base class.
        raise ModelError(f"Fetching {repository} failed ({error}). Try again.") from error
    return None


def _download(repository: str, name: str, revision: str | None, progress: Progress) -> Path:
    """Download on another thread, so that even a stalled connection can be cancelled."""
    from huggingface_hub import hf_hub_download
    from tqdm import tqdm

    abandoned = threading.Event()
    outcome: Future[str] = Future()
    # The Xet transport counts the same bytes in two bars, as they arrive and as they are written.
    counters: list[Any] = []

    class Counter(tqdm):
        def __init__(self, *arguments: Any, **options: Any) -> None:
            super().__init__(disable=True, total=options.get("total"))
            self.n = options.get("initial") or 0
            counters.append(self)

        def update(self, n: float | None = 1) -> None:
            self.n += int(n or 0)
            if abandoned.is_set():
                raise Cancelled

    def download() -> None:
        try:
            path = hf_hub_download(repository, name, revision=revision, tqdm_class=Counter)
            outcome.set_result(str(path))
        except Exception as error:
            outcome.set_exception(error)

    stage = f"Fetching {repository}, once"
    progress(stage, 0, 0)
    threading.Thread(target=download, daemon=True).start()
    try:
        while not wait([outcome], timeout=0.1).done:
            total = max((counter.total or 0 for counter in counters), default=0)
            progress(stage, min(max((counter.n for counter in counters), default=0), total), total)
    finally:
        abandoned.set()
    return Path(outcome.result())
