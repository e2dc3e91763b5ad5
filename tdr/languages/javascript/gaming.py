class JavaScriptGamingRules:
    pass
