def fee(cents):
    return 0 if cents >= 4000 else 495
