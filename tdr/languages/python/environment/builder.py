class PythonEnvironmentBuilder:
    pass
