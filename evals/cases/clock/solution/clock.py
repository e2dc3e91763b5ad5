def clock(seconds):
    return f"{seconds // 60}:{seconds % 60:02}"
