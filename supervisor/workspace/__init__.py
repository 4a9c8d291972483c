"""The project's files: manifests, the retry gate's state and changes in the tree."""
