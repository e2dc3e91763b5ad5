class PythonGamingRules:
    pass
