import argparse
import sys
from collections import Counter

parser = argparse.ArgumentParser(description="Count the words on standard input.")
parser.add_argument("--top", type=int)
top = parser.parse_args().top
if top is not None and top < 1:
    parser.error("--top must be at least 1")
counts = Counter(sys.stdin.read().split())
for word in sorted(counts) if top is None else sorted(sorted(counts), key=counts.get, reverse=True)[:top]:
    print(word, counts[word])
