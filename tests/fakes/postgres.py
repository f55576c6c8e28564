"""A real PostgreSQL, in a temporary folder and without a network."""

import contextlib
import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path


def programs():
    """Their folder, or None."""
    found = [*sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")), shutil.which("initdb")]
    return next((Path(path).resolve().parent for path in found if path), None)


@contextlib.contextmanager
def postgres():
    """Yields its URL."""
    user = {"user": 65_534, "group": 65_534} if os.geteuid() == 0 else {}  # It refuses root.
    with tempfile.TemporaryDirectory() as folder:
        if user:
            os.chown(folder, 65_534, 65_534)
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "cwd": folder, **user}
        make = [programs() / "initdb", "--no-sync", "-U", "tester", "-E", "UTF8", "data"]
        subprocess.run(make, check=True, **quiet)
        serve = [programs() / "postgres", "-D", "data", "-k", folder, "-h", ""]
        with subprocess.Popen(serve, **quiet) as server:
            try:
                while subprocess.run([programs() / "pg_isready", "-h", folder], **quiet).returncode:
                    assert server.poll() is None
                    time.sleep(0.05)
                yield f"postgresql://tester@/postgres?host={folder}"
            finally:
                server.send_signal(2)
