class PythonNewTests:
    pass
