"""A script: `fetch.py SPEC PREFIX` installs one conda-forge package, with all it needs, under PREFIX."""

import asyncio
import sys
from pathlib import Path

from filelock import FileLock
from rattler import Gateway, VirtualPackage, install, solve


async def fetch(spec: str, prefix: Path) -> None:
    downloads = prefix.parent / "downloads"
    gateway = Gateway(cache_dir=downloads)
    records = await solve(["conda-forge"], [spec], gateway=gateway, virtual_packages=VirtualPackage.detect())
    await install(records, prefix, cache_dir=downloads, show_progress=False)


def main(spec: str, prefix: Path) -> None:
    with FileLock(prefix.parent / "lock"):
        if not (prefix / "complete").exists():
            asyncio.run(fetch(spec, prefix))
            (prefix / "complete").touch()


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
