"""How settings files are read, checked and weighed against each other."""
