"""The errors that input can cause. Each message is one line that names the cause."""


class LimbalError(Exception):
    """The base of every error that input can cause."""


class FileError(LimbalError):
    """A file cannot be read or written. The message starts with its path."""


class NoIrisError(LimbalError):
    """An image holds no iris that can be used."""

    def __str__(self) -> str:
        return f"no iris found: {self.args[0]}"


class UnreachableError(LimbalError):
    """An edit's target cannot be met. The message gives the range that can."""
