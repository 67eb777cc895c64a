"""Which file each input's result goes to. Inputs and users' own files are never overwritten."""

import mimetypes
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from PIL import Image

from styledial.pipeline.core.errors import UserError
from styledial.pipeline.core.progress import say
from styledial.pipeline.core.provenance import require_replaceable
from styledial.pipeline.data.records import Skipped, walk

MAX_NAMED, MAX_REFERENCES = 5, 1000
VIDEOS = {".mp4": ".mp4", ".m4v": ".mp4", ".mov": ".mov"}  # the ending of each one's result
UNREAD_MEDIA = re.compile(r"\.(arw|cr[23]|dng|nef|orf|raf|rw2|dcm|exr|jxl|mkv)", re.IGNORECASE)


def result_ending(path: Path) -> str:
    """A film keeps its format, and a photo becomes a PNG."""
    if path.suffix.lower() == ".gif":
        with suppress(OSError, EOFError), Image.open(path, formats=["GIF"]) as picture:
            return ".gif" if getattr(picture, "is_animated", False) else ".png"
    return VIDEOS.get(path.suffix.lower(), ".png")


def _walk(folder: Path, videos: bool) -> Iterator[Path | Skipped]:
    for item in walk(folder):
        is_video = isinstance(item, Skipped) and Path(item.path).suffix.lower() in VIDEOS
        yield Path(item.path) if isinstance(item, Skipped) and is_video and videos else item


def photos_in(
    paths: Iterable[Path], out: Path | None = None, *, videos: bool = False
) -> list[Path]:
    """The files among `paths`, and the pictures below its folders, each once.

    A folder `out` that lies below one of them holds earlier results, which are left out.
    """
    found: list[Path] = []
    for path in paths:
        if not path.is_dir():
            found.append(path)
        elif inside := [path / item for item in _walk(path, videos) if isinstance(item, Path)]:
            if out and path.resolve() in (results := out.resolve()).parents:
                inside = [photo for photo in inside if results not in photo.resolve().parents]
            found += inside
        else:
            raise UserError(f"{path} holds no pictures.")
    return list({path.absolute(): path for path in found}.values())


def references_in(*paths: Path) -> list[Path]:
    if len(photos := photos_in(paths)) > MAX_REFERENCES:
        raise UserError(f"{paths[0]} holds more than {MAX_REFERENCES} references. A few will do.")
    return photos


def name_others(paths: Iterable[Path], *, videos: bool = False) -> int:
    """Says which files of these folders are left out. Returns how many are pictures or films."""
    folders = [path for path in paths if path.is_dir()]
    others = [
        p / item.path for p in folders for item in _walk(p, videos) if isinstance(item, Skipped)
    ]
    others.sort(key=_is_media, reverse=True)
    if others:
        named = ", ".join(map(str, others[:MAX_NAMED])) + ", …" * (len(others) > MAX_NAMED)
        say(f"Left out, as no pictures of a known kind: {named} ({len(others)} in all).")
    return sum(map(_is_media, others))


def _is_media(path: Path) -> bool:
    kind = mimetypes.guess_type(f"file{path.suffix}")[0] or ""
    return kind.startswith(("image/", "video/")) or bool(UNREAD_MEDIA.fullmatch(path.suffix))


def plan_outputs(
    photos: list[Path], folder: Path, targets: Sequence[str] = (), count: int = 1
) -> dict[Path, list[Path]]:
    """`folder`/<stem>.png, with -<target> if there are several, and -1 and on for a count.

    Photos with one stem get longer names.
    """
    formats = {photo: result_ending(photo) for photo in photos}
    stems = Counter((_folded(photo.stem), formats[photo]) for photo in photos)
    names = {p: p.stem for p in photos if stems[_folded(p.stem), formats[p]] == 1}
    taken, tried = {*map(_folded, names.values())}, Counter[str]()
    for photo in (photo for photo in photos if photo not in names):
        name = photo.name
        while _folded(name) in taken:
            tried[photo.name] += 1
            name = f"{photo.name} ({tried[photo.name] + 1})"
        taken.add(_folded(name))
        names[photo] = name
        say(f"{photo} shares its stem with another input, so its result is named {name}.")
    words = [re.sub(r'[\x00-\x1f/\\:*?"<>|]', "_", target) for target in targets]
    endings = [
        f"{target}{number}"
        for target in ([f"-{word}" for word in words] if len(words) > 1 else [""])
        for number in ([f"-{n + 1}" for n in range(count)] if count > 1 else [""])
    ]
    outputs = {
        photo: [folder / f"{names[photo]}{end}{formats[photo]}" for end in endings]
        for photo in photos
    }
    uses = Counter(_folded(path.name) for each in outputs.values() for path in each)
    for name in (name for name, times in uses.items() if times > 1):
        raise UserError(f"Two results would be named {name}. Give one --to at a time.")
    return outputs


def require_writable(outputs: list[Path], inputs: Iterable[Path], *, force: bool) -> None:
    read = {_identity(path) for path in inputs if path.exists()}
    for output in outputs:
        if output.exists() and _identity(output) in read:
            raise UserError(f"A result would overwrite the input {output}. Choose another --out.")
    require_replaceable(outputs, force=force)


def _folded(name: str) -> str:
    """Some file systems ignore a name's case and its Unicode normal form."""
    return unicodedata.normalize("NFC", name).casefold()


def _identity(path: Path) -> tuple[int, int]:
    """The same for a file and any link to it."""
    status = path.stat()
    return status.st_dev, status.st_ino
