class NodeRunnerFinder:
    pass
