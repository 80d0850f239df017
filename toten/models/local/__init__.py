"""The embedded model: llama.cpp inside this process, with no key and no server to run."""

from toten.models.local.model import LocalModel, is_installed, local_model

__all__ = ["LocalModel", "is_installed", "local_model"]
