"""Expected failures. Each text is a sentence that names the file, the cause and what to do."""


class SpliceError(Exception):
    """A failure that is shown to the user as its text, without a traceback."""


class SlideError(SpliceError):
    """A slide cannot be opened, read or analysed."""


class UncalibratedError(SlideError):
    """Analysis needs the slide's µm/px, which is not known."""


class NoTissueError(SlideError):
    """A slide or region holds no tissue."""


class ModelError(SpliceError):
    """A network's weights are missing, damaged or not the ones expected."""


class ArchiveError(SpliceError):
    """An archive cannot be opened, written or searched."""


class TableError(SpliceError):
    """A case table cannot be read without guessing."""


class OutputError(SpliceError):
    """A result cannot be written where it was asked for."""


class SettingError(SpliceError, ValueError):
    """A setting lies outside what the method allows."""


class AnnotationError(SpliceError):
    """A drawn region or painted mask cannot be read."""


class StreamError(SpliceError):
    """Compressed bytes are damaged, or too new to be read."""


class TrainingError(SpliceError):
    """A training cannot start, resume or go on."""


class EvaluationError(SpliceError):
    """There is too little to map or to validate on."""


class ClusterError(SpliceError):
    """A scheduler or its workers cannot do the work."""


def refuse_newer(
    version: int, newest_known: int, subject: object, error: type[SpliceError]
) -> None:
    """Raise `error` for a stored format that this program is too old for. `subject` names it."""
    if version > newest_known:
        raise error(f"{subject} was made by a newer napari-splice. Update this one to use it.")
