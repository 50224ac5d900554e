"""Where the package's own files are, and how it writes files that survive a crash."""

import os
from pathlib import Path

from planet_ros.errors import PlanetError


def share_folder() -> Path:
    """The folder that holds config/, launch/ and resource/, in a checkout or an install."""
    package = Path(__file__).resolve().parent
    for folder in (package.parent, *(up / "share" / "planet_ros" for up in package.parents)):
        if (folder / "package.xml").is_file():
            return folder
    raise PlanetError(f"no share/planet_ros folder above {package}; install the package again")


def write_atomically(path: Path, data: bytes) -> None:
    """Replace a file so that a reader, or a restart, finds all of the old or all of the new."""
    temporary = path.with_name(f".{path.name}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with temporary.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(path)
    except OSError as error:
        temporary.unlink(missing_ok=True)
        raise PlanetError(
            f"cannot write {path}: {error.strerror}; free some space or choose another folder"
        ) from error
