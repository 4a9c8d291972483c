"""The user's files: settings, manifests, the retry gate's state and changes in the tree."""
