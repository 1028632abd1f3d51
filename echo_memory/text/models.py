"""The models that this process has loaded."""

import threading

from echo_memory import forks
from echo_memory.errors import Unavailable
from echo_memory.text.model import Model, load_model
from echo_memory.text.model_files import locate


class Models:
    def __init__(self) -> None:
        self._loaded: dict[str, Model] = {}
        self._loading = threading.Lock()
        self._download_failures: dict[str, str] = {}

    def get(self, name: str) -> Model:
        """A model that is already on this machine. Never waits for the network."""
        if name not in self._loaded:
            forks.refuse_if_torn()
            with forks.postponed(), self._loading:
                if name not in self._loaded:
                    self._loaded[name] = self._load(name)
        return self._loaded[name]

    def only(self) -> list[Model]:
        """The one model that is loaded, or none if there is no such one."""
        return list(self._loaded.values()) if len(self._loaded) == 1 else []

    def fetch(self, name: str) -> Model:
        """A model, downloaded first if need be."""
        if name not in self._loaded:
            forks.refuse_if_torn()
            try:
                with forks.postponed():  # outside the lock, so that `get` can say at once that it is missing
                    locate(name, download=True)
            except Unavailable as error:
                self._download_failures[name] = str(error)
                raise
            self._download_failures.pop(name, None)
        return self.get(name)

    def _load(self, name: str) -> Model:
        try:
            return load_model(name, download=False)
        except Unavailable as error:
            raise Unavailable(self._download_failures.get(name, str(error))) from error
