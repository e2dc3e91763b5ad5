class PythonTypeChecker:
    pass
