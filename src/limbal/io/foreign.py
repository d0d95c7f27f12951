"""Formats that iris images come in and that Limbal does not read, known well enough to be refused by name."""

import re
from pathlib import Path
from typing import BinaryIO

from limbal.errors import FileError

_START = 2048  # bytes
_LENGTH = rb"(\x82..|\x83...|\x84....)"  # as DER spells that of anything as large as an image
# AVI, MP4 and QuickTime but not their still pictures, Matroska and WebM, ASF, MPEG's two streams, Ogg, FLV and Y4M.
_VIDEO = (
    rb"RIFF....AVI |....(ftyp(?!avi[fs]|hei|mif1)|moov|mdat|wide)|\x1aE\xdf\xa3|0&\xb2u|\0\0\x01[\xba\xb3]"
    rb"|(G.{187}){4}|OggS|FLV\x01|YUV4MPEG2"
)
_FORMATS = {
    "an ANSI/NIST-ITL transaction, which has iris images in Type-17 records": rb"1\.0*1:\d+\x1d",
    "an ANSI/NIST-ITL Type-17 record": rb"17\.0*1:\d+\x1d",
    "an ANSI/NIST-ITL transaction in XML": rb".*<(\w+:)?NISTBiometricInformationExchangePackage",
    "an ISO/IEC 39794-6 record": rb"\x66" + _LENGTH + rb"\xa0",
    "an ISO/IEC 39794-6 record in XML": rb".*<\w.*39794[-/]-?6",
    "a passport's data group 4, which wraps iris records": rb"\x76" + _LENGTH + rb"\x7f\x61",
    "a CBEFF record in XML, which wraps others": rb".*<(\w+:)?BIR[\s>]",
    "a playlist, which names others": rb"(\xef\xbb\xbf)?\s*(#EXTM3U|ffconcat|\[playlist\]|v=0\s)|.*<MPD[\s>]",
    "an ISO/IEC 19794-4 record of a finger": rb"FIR\0",
    "an ISO/IEC 19794-5 record of a face": rb"FAC\0",
}


def is_video(start: bytes) -> bool:
    """Whether a file starts as a container of video does. A playlist does not, so none is ever followed."""
    return bool(re.match(_VIDEO, start, re.DOTALL))


def refuse_foreign(stream: BinaryIO, path: Path) -> None:
    """Raise an error if the stream starts as one of these formats."""
    stream.seek(0)
    start = stream.read(_START)
    if is_video(start):
        raise FileError(f"{path}: this is a video, which only measuring and recognition take; give one of its frames")
    for name, pattern in _FORMATS.items():
        if re.match(pattern, start, re.DOTALL):
            raise FileError(f"{path}: this is {name}; Limbal reads pictures and ISO/IEC 19794-6 records")
