"""The rules: each watches the shared reading of the turns for one way of being stuck."""
