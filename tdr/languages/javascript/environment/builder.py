class NodeEnvironmentBuilder:
    pass
