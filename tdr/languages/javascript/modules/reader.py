class JavaScriptModules:
    pass
