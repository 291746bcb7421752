"""Reports: a model measured against a dataset, with tables and figures."""
