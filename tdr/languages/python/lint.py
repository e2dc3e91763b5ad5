class PythonLinter:
    pass
