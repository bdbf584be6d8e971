"""`python -m tests.ops.backups.make` saves the finished demo as this version's backup, for later versions to load."""

from pathlib import Path
from tempfile import TemporaryDirectory

from dispatcher_project import __version__
from tests.support.instance import Instance, wait_until

if __name__ == "__main__":
    with TemporaryDirectory() as folder, Instance(folder, "--demo") as demo:
        wait_until(lambda: "The plan is finished" in demo.output)
        # From another data folder, so that the file holds no secret key.
        outside = Instance(Path(folder, "outside"), env={"DATABASE_URL": demo.database_url})
        print(outside.run("backup", Path(__file__).with_name(f"{__version__}.zip"), "--overwrite").stdout, end="")
