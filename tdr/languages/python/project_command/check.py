class PythonOwnCommand:
    pass
