def median(values):
    ordered, half = sorted(values), len(values) // 2
    return (ordered[half] + ordered[~half]) / 2
