"""Failures that people are told about. Each message names the cause and, where there is one, the fix."""


class ShellhandError(Exception):
    pass


class SettingsError(ShellhandError):
    """The message has one line for each thing that is wrong."""


class MissingExtraError(SettingsError):
    def __init__(self, what: str, extra: str) -> None:
        super().__init__(
            f"{what} needs the `{extra}` extra. In the checkout, use scripts/run, or install it with: "
            f'uv tool install ".[{extra}]"'
        )


class SandboxError(ShellhandError):
    pass


class SetupError(SandboxError):
    """The sandbox works, but the team's set-up script did not."""


class ModelError(ShellhandError):
    pass


class OutageError(ModelError):
    """The model has failed in a way that may pass."""


class ContextOverflowError(ModelError):
    def __init__(self, message: str, window: int | None = None) -> None:
        super().__init__(message)
        self.window = window  # The context's size in tokens, if the server cut the request instead of refusing it.


class PictureError(ShellhandError):
    """A file can't be shown to a model. The message is a clause that starts with "it"."""


class SearchError(ShellhandError):
    pass


class ChatError(ShellhandError):
    """The platform refused, and would refuse again."""


class ChatUnavailableError(ShellhandError):
    """The platform could not take the request now, but may take it later."""

    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class StoreError(ShellhandError):
    """The database failed, but may work again later. The transaction may or may not have been committed."""


class DamagedStoreError(StoreError):
    def __init__(self, name: str) -> None:
        super().__init__(f"The database {name} is damaged. Restore it from a backup.")


class SupersededError(Exception):
    """Another worker has taken over the thread."""
