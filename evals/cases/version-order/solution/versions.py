def _numbers(version):
    numbers = [int(part) for part in version.split(".")]
    while numbers and not numbers[-1]:
        numbers.pop()
    return numbers


def newest(versions):
    return max(versions, key=_numbers)
