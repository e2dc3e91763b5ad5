class JavaScriptDependencies:
    pass
