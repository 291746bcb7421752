"""The default search beside tuned peers, where the data follow a short law."""
