"""A fake /sys, for JOULEMARK_SYSFS_ROOT, whose counters advance in real time."""

import shutil
import struct
import tempfile
import threading
import time
from pathlib import Path

INTEL_RANGE = 262_143_328_850
AMD_RANGE = 65_532_610_987


def gpu_metrics(content, counts, throttle=0):
    """amdgpu's binary table, in version 1.`content`."""
    table = bytearray(struct.pack("<HBB", 128, 1, content) + b"\xff" * 124)
    struct.pack_into("<Q", table, {5: 88, 6: 16}.get(content, 24), counts)
    struct.pack_into("<Q", table, 112, throttle)
    return bytes(table)


class Sysfs:
    def __init__(self):
        # Files are replaced hundreds of times a second, which only memory does quickly.
        memory = "/dev/shm" if Path("/dev/shm").is_dir() else None
        self.root = Path(tempfile.mkdtemp(prefix="fake-sysfs-", dir=memory))
        self._moving = []
        self._private = set()
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._advance, daemon=True)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._stopped.set()
        if self._thread.ident:
            self._thread.join()
        shutil.rmtree(self.root)

    def write(self, path, content):
        target = self.root / path
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f".draft-{threading.get_ident()}")
        draft.write_bytes(content if isinstance(content, bytes) else f"{content}\n".encode())
        if target.name in self._private:
            draft.chmod(0o400)
        return draft.replace(target)

    def keep_private(self, name):
        """From their next change on, only the owner can read the files of that name."""
        self._private.add(name)

    def folder(self, path, **files):
        for name, content in files.items():
            self.write(f"{path}/{name}", content)
        return self.root / path

    def moving(self, path, content_at):
        """Keeps a file at `content_at(seconds since now)`."""
        self._moving.append((path, content_at, time.monotonic()))
        written = self.write(path, content_at(0))
        if not self._thread.ident:
            self._thread.start()
        return written

    def _advance(self):
        while not self._stopped.wait(0.002):
            for path, content_at, start in list(self._moving):
                self.write(path, content_at(time.monotonic() - start))

    def rapl(self, zone, name, watts=None, start=1_000_000, limit=INTEL_RANGE, **files):
        """A powercap zone such as "intel-rapl:0". Returns the path of its counter."""
        folder = f"devices/virtual/powercap/{zone}"
        link = self.root / "class/powercap" / zone
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(f"../../{folder}")
        self.folder(folder, name=name, max_energy_range_uj=limit, **files)
        if watts is None:
            return self.write(f"{folder}/energy_uj", start)
        return self.moving(f"{folder}/energy_uj", lambda t: (start + int(watts * t * 1e6)) % limit)

    def card(self, number, driver, address=None, device=None, **monitor):
        """A graphics card, with its hardware monitor's files. Returns the PCI device's folder."""
        pci = f"devices/pci0000:00/{address or f'0000:{number + 1:02x}:00.0'}"
        self.folder(f"{pci}/hwmon/hwmon{number}", name=driver, **monitor)
        self.folder(pci, **(device or {}))
        self.folder(f"{pci}/drm/renderD{128 + number}", dev="226:128")
        (self.root / f"class/drm/card{number}").mkdir(parents=True)
        (self.root / f"class/drm/card{number}/device").symlink_to(self.root / pci)
        return pci

    def power_meter(self, number, watts, label="", interval_ms=50):
        self.folder(f"class/hwmon/hwmon{number}", name="power_meter")
        self.folder(
            f"class/hwmon/hwmon{number}/device",
            power1_average=int(watts * 1e6),
            power1_average_interval=interval_ms,
            power1_oem_info=label,
        )
