class PythonSyntax:
    pass
