"""What every part needs: the protocol, patching, errors, and whose code something is."""
