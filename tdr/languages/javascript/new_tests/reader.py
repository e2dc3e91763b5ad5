class JavaScriptNewTests:
    pass
