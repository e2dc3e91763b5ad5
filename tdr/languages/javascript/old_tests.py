class JavaScriptOldTests:
    pass
