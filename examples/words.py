"""Counts the different words of a made-up text. It is the tutorial's program.

python examples/words.py [list|set]
"""

import random
import sys


def make_text(length: int) -> str:
    choose = random.Random(0).choices
    return " ".join("".join(choose("abcdefghi", k=4)) for _ in range(length))


def distinct_by_list(words: list[str]) -> int:
    seen: list[str] = []
    for word in words:
        if word not in seen:
            seen.append(word)
    return len(seen)


def distinct_by_set(words: list[str]) -> int:
    return len(set(words))


def main(method: str = "list") -> None:
    count = {"list": distinct_by_list, "set": distinct_by_set}[method]
    for _ in range(4):
        words = make_text(200_000).split()
        print(count(words[:20_000]))


main(*sys.argv[1:])
