"""What `joulemark plot`, `bench`, `tune` and `plan` start. The data comes on standard input."""

import json
import sys
from pathlib import Path

from joulemark._core import Error
from joulemark._messages import tell
from joulemark._plot import plan, settings
from joulemark._plot.output import save


def main(arguments: list[str]) -> int:
    """The arguments are pairs of a figure's name and a file, or of "tensorboard" and a folder."""
    gallery = json.load(sys.stdin.buffer)
    try:
        for name, path in zip(arguments[::2], arguments[1::2], strict=True):
            if name == "tensorboard":
                from joulemark._plot import tensorboard

                tensorboard.write(gallery, Path(path))
            elif name == "settings":
                settings.plot(gallery, Path(path))
            elif name == "plan":
                plan.save(gallery, Path(path))
            else:
                save(gallery, Path(path), name)
    except (Error, OSError) as error:
        tell(error)
        return 1
    except KeyboardInterrupt:
        return 1
    return 0
