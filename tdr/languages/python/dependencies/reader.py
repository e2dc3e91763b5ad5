class PythonDependencies:
    pass
