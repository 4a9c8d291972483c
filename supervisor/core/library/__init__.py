"""Library needed: no package that the project does not declare is installed without the user's word."""
