"""How far to trust a model: bands, ensembles, and states that are out of distribution."""
