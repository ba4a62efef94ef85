"""The errors that srtop reports without a traceback. Each message gives the cause and the fix."""


class SrtopError(Exception):
    """An error in the input or the setup. The command line prints it and exits with status 2."""


class TreeError(SrtopError):
    """A tree is malformed, or does not match its utterance."""


class UtteranceError(SrtopError):
    """An utterance exceeds a limit, or is not a string."""


class ModelError(SrtopError):
    """A model is missing, damaged or in a newer format."""


class MissingDependencyError(SrtopError, ImportError):
    """A package is not installed, as in `srtop-runtime`."""


class TransientStorageError(SrtopError):
    """S3 stayed unavailable through all retries: 5xx, throttling, timeouts or failed connections.

    The input is not at fault, so a job that gets this error can be restarted. Code that treats an
    `SrtopError` as final must let this subclass through.
    """
