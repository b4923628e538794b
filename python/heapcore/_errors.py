"""The exceptions. Their messages are those of the command line."""


class Error(Exception):
    """The base of all that heapcore raises."""

    __module__ = "heapcore"


class CoreError(Error):
    """A file is missing, unreadable, or no core that heapcore can read."""

    __module__ = "heapcore"


class QueryError(Error):
    """A command or an argument is malformed, or asks for something that this core cannot give."""

    __module__ = "heapcore"


class PathError(QueryError, KeyError, IndexError):
    """A path, a key or an index leads to nothing."""

    __module__ = "heapcore"

    def __str__(self) -> str:
        # KeyError would put the message in quotes.
        return Exception.__str__(self)


class FieldError(PathError, AttributeError):
    """A value has no such field."""

    __module__ = "heapcore"


class ResourceError(Error):
    """Memory or temporary disk space ran out, or the system refused a request."""

    __module__ = "heapcore"


class InternalError(Error):
    """A bug in heapcore."""

    __module__ = "heapcore"


class BudgetExceeded(Error, AssertionError):
    """A block of code kept or leaked more than its budget."""

    __module__ = "heapcore"


class IncompleteError(Error):
    """Too much of the process could not be seen to say that a budget was kept."""

    __module__ = "heapcore"


class CoreWarning(UserWarning):
    """Something in a core is missing, damaged or guessed, so an answer may be off."""

    __module__ = "heapcore"
