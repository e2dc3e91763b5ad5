class PythonOldTests:
    pass
