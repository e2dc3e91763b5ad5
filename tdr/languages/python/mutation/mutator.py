class PythonMutator:
    pass
