"""The cases and the peers of the skill benchmark."""
