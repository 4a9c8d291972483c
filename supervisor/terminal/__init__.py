"""The pseudo-terminal, the emulator and input bytes."""
