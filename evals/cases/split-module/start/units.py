def to_celsius(fahrenheit):
    return (fahrenheit - 32) * 5 / 9


def to_metres(feet):
    return feet * 0.3048
