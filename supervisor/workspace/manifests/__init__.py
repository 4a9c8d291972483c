"""What the project declares."""

from supervisor.workspace.manifests.reader import ManifestReader

__all__ = ["ManifestReader"]
