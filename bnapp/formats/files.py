"""File input and output: decompression within a size limit, and text decoding."""

import io
import os
import re
import zipfile
from compression import bz2, gzip, lzma, zlib, zstd
from pathlib import Path, PurePosixPath
from typing import IO

from bnapp.model.errors import InputError, TooLargeError
from bnapp.model.formatting import format_list

type FileSource = str | os.PathLike[str] | bytes

MAX_UNPACKED_BYTES = 1_000_000_000
_CODECS = {".gz": gzip, ".bz2": bz2, ".xz": lzma, ".zst": zstd}
_CODEC_ERRORS = (zipfile.BadZipFile, lzma.LZMAError, zlib.error, zstd.ZstdError)
CORRUPT_FILE_ERRORS = (OSError, EOFError, RuntimeError, ValueError, *_CODEC_ERRORS)
"""What decompression raises on a corrupt file. `InputError` is a `ValueError` too."""

_CHUNK_BYTES = 1 << 20
# Decompressed output is buffered up to this size, or this multiple of the compressed size.
_MIN_BUFFER_BYTES, _MAX_BUFFER_RATIO = 1 << 27, 20
# With more code pages, detectors misread short Western files. With a sample to score, the library
# misreads even UTF-8; without one, it takes the first encoding that decodes every byte.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
_ACCENTED_WORD = re.compile(r"\w{0,20}[À-ÿ][\w\x80-\xff]{0,20}")
# Nearly any bytes are valid Windows-1252, but no Western language has these sequences.
_MOJIBAKE = re.compile(
    r"([^\0-\x7f\s])(?!\1{3})[^\0-\x7f\s]{3}"  # A non-Latin script.
    r"|[A-Za-zê][³¹¿¥£¯¾¼ìùýþ][A-Za-z]"  # Central European, Baltic or Turkish.
    r"|[ƒ‚ˆ][^\s,;]|Ã[¡-¿]"  # Japanese kana, or corrupt UTF-8.
)
_MAX_SCANNED_CHARACTERS = 1 << 18


class EncodingError(InputError):
    """The bytes are not valid text in the specified or assumed encoding."""


def read_file(
    source: FileSource, name: str | None = None, max_byte_count: int = MAX_UNPACKED_BYTES
) -> tuple[bytes, str]:
    """Return the decompressed bytes and the inner file name of a path, or of bytes with `name`."""
    name = get_file_name(source, name)
    path = PurePosixPath(name)
    suffix = path.suffix.lower()
    if isinstance(source, bytes) and suffix not in (*_CODECS, ".zip"):
        check_unpacked_size(name, len(source), max_byte_count)
        return source, name
    try:
        with io.BytesIO(source) if isinstance(source, bytes) else _open_path(source) as file:
            if suffix == ".zip":
                return _read_single_member(zipfile.ZipFile(file), name, max_byte_count)
            size = len(source) if isinstance(source, bytes) else os.fstat(file.fileno()).st_size
            if suffix in _CODECS:
                stream = _CODECS[suffix].open(file)
                return _read_stream(stream, name, size, max_byte_count), path.stem
            check_unpacked_size(name, size, max_byte_count)
            return file.read() if size else _read_stream(file, name, size, max_byte_count), name
    except InputError:
        raise
    except CORRUPT_FILE_ERRORS:
        raise InputError(
            f"{name} cannot be unpacked: it is damaged, has a password, or does not match its "
            "extension. Extract it and use the extracted file."
        ) from None


def write_file(content: bytes, destination: str | os.PathLike[str]) -> None:
    """Write `content`, compressed if `destination` ends in .gz."""
    path = Path(destination).expanduser()
    if path.suffix.lower() == ".gz":
        content = gzip.compress(content, 6, mtime=0)
    try:
        path.write_bytes(content)
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}. Check the path.") from None


def get_file_name(source: FileSource, name: str | None = None) -> str:
    """Return the name to use for `source` in messages."""
    return name or ("The file" if isinstance(source, bytes) else Path(source).name)


def check_unpacked_size(name: str, size: int, max_byte_count: int = MAX_UNPACKED_BYTES) -> None:
    if size > max_byte_count:
        limit = f"{max_byte_count / 1e6:,.0f} MB, unpacked"
        raise TooLargeError(f"{name} is larger than the limit of {limit}. Use a smaller file.")


def read_zip_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    """Read at most the member's declared size. `zipfile` bounds its output only for Deflate."""
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        problem = f"is zipped by an unusual method (compression type {member.compress_type})"
        raise InputError(f"{member.filename} {problem}. Extract it first.")
    with archive.open(member) as file:
        return file.read(member.file_size)


def decode_text(content: bytes) -> str:
    """Decode UTF-8, UTF-16, UTF-32 or Windows-1252."""
    return decode_text_with_notes(content)[0]


def decode_text_with_notes(content: bytes) -> tuple[str, list[str]]:
    """Return the text, and a note if Windows-1252, which decodes nearly any bytes, was assumed."""
    from charset_normalizer import from_bytes

    match = from_bytes(
        content, steps=1, chunk_size=0, cp_isolation=_ENCODINGS, preemptive_behaviour=False
    ).best()
    text = str(match or "")
    if match is not None and match.encoding != "cp1252":
        return text, []
    if match is None or _MOJIBAKE.search(text, 0, _MAX_SCANNED_CHARACTERS):
        raise EncodingError(
            "The file's text encoding is neither Unicode nor Western European, so its letters "
            "would be decoded incorrectly. Save it as UTF-8 or, for a table, choose its encoding."
        )
    word = _ACCENTED_WORD.search(text, 0, _MAX_SCANNED_CHARACTERS)
    example = f", as in “{word[0]}”" if word else ""
    return text, [
        f"The file is not Unicode, so its letters were taken as Western European{example}. "
        "If they look wrong, save it as UTF-8 or, for a table, choose its encoding."
    ]


def _open_path(path: str | os.PathLike[str]) -> IO[bytes]:
    try:
        return Path(path).expanduser().open("rb")
    except OSError as error:
        raise InputError(f"{path} cannot be opened: {error.strerror}. Check the path.") from None


def _read_single_member(archive: zipfile.ZipFile, name: str, max_size: int) -> tuple[bytes, str]:
    members = [
        member
        for member in archive.infolist()
        if not (member.is_dir() or member.filename.startswith("__MACOSX/"))
        and not PurePosixPath(member.filename).name.startswith(".")
    ]
    if len(members) != 1:
        contents = format_list([member.filename for member in members]) or "no file"
        raise InputError(f"{name} contains {contents}. Use an archive with exactly one file.")
    check_unpacked_size(name, members[0].file_size, max_size)
    return read_zip_member(archive, members[0]), PurePosixPath(members[0].filename).name


def _read_stream(stream: IO[bytes], name: str, file_size: int, max_size: int) -> bytes:
    """Read a stream of unknown length. One that overflows the buffer is measured, then reread."""
    # A pipe has a `file_size` of 0 and is not seekable.
    capacity = max(_MIN_BUFFER_BYTES, _MAX_BUFFER_RATIO * file_size) if file_size else max_size
    buffer, byte_count = io.BytesIO(), 0
    while chunk := stream.read(_CHUNK_BYTES):
        check_unpacked_size(name, byte_count := byte_count + len(chunk), max_size)
        if byte_count <= capacity:
            buffer.write(chunk)
    if byte_count <= capacity:
        return buffer.getvalue()
    buffer.close()
    stream.seek(0)
    return stream.read(byte_count)
