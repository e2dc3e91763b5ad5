def ordinal(n):
    special = {} if 11 <= n % 100 <= 13 else {1: "st", 2: "nd", 3: "rd"}
    return f"{n}{special.get(n % 10, 'th')}"
