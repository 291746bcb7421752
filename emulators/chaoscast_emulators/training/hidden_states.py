def fit_hidden(task, blank, substeps):
    raise NotImplementedError
