"""Formats that iris images come in and that Limbal does not read, known well enough to be refused by name."""

import re
from pathlib import Path
from typing import BinaryIO

from limbal.errors import FileError

_START = 2048  # bytes
_LENGTH = rb"(\x82..|\x83...|\x84....)"  # as DER spells that of anything as large as an image
_FORMATS = {
    "an ANSI/NIST-ITL transaction, which has iris images in Type-17 records": rb"1\.0*1:\d+\x1d",
    "an ANSI/NIST-ITL Type-17 record": rb"17\.0*1:\d+\x1d",
    "an ANSI/NIST-ITL transaction in XML": rb".*<(\w+:)?NISTBiometricInformationExchangePackage",
    "an ISO/IEC 39794-6 record": rb"\x66" + _LENGTH + rb"\xa0",
    "an ISO/IEC 39794-6 record in XML": rb".*<\w.*39794[-/]-?6",
    "a passport's data group 4, which wraps iris records": rb"\x76" + _LENGTH + rb"\x7f\x61",
    "a CBEFF record in XML, which wraps others": rb".*<(\w+:)?BIR[\s>]",
    "an ISO/IEC 19794-4 record of a finger": rb"FIR\0",
    "an ISO/IEC 19794-5 record of a face": rb"FAC\0",
}


def refuse_foreign(stream: BinaryIO, path: Path) -> None:
    """Raise an error if the stream starts as one of these formats."""
    stream.seek(0)
    start = stream.read(_START)
    for name, pattern in _FORMATS.items():
        if re.match(pattern, start, re.DOTALL):
            raise FileError(f"{path}: this is {name}; Limbal reads pictures and ISO/IEC 19794-6 records")
