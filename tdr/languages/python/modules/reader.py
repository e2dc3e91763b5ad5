class PythonModules:
    pass
