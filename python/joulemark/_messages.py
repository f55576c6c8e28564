import sys


def tell(message: object) -> None:
    print(f"joulemark: {message}", file=sys.stderr, flush=True)
