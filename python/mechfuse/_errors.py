"""The exceptions, sorted by who must act. bindings/work.cc maps status codes to them."""


class Error(Exception):
    """The base of all that mechfuse raises."""


class InputError(Error, ValueError):
    """A file, graph, array or option was refused."""


class NotFoundError(Error, LookupError):
    """A name, file or tool does not exist."""


class RunError(Error):
    """A run failed midway, at an index out of bounds or a solver that did not converge."""


class LimitError(Error):
    """The work needs more memory than there is, or exceeds a limit."""


class UnsupportedError(Error, NotImplementedError):
    """The request is valid, but mechfuse cannot carry it out."""


class InternalError(Error):
    """A fault in mechfuse itself."""


class MechanismWarning(UserWarning):
    """A mechanism loads, but may not mean what its author intended."""

    def __init__(self, text: str = "") -> None:
        # It must be printable, whatever bytes its source line holds.
        super().__init__(text.encode(errors="surrogateescape").decode(errors="backslashreplace"))
