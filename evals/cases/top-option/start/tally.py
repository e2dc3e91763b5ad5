import argparse
import sys
from collections import Counter

parser = argparse.ArgumentParser(description="Count the words on standard input.")
parser.parse_args()
counts = Counter(sys.stdin.read().split())
for word in sorted(counts):
    print(word, counts[word])
