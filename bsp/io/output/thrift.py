"""Thrift's compact protocol, as far as the footer of a Parquet file uses it.

A struct is a dict from each field's number to its type and value, and a list is the type of its
items and those. An integer is an int. Any other value stays the bytes that stand for it.
"""

from typing import IO, Any

TRUE, FALSE, BYTE, I16, I32, I64, DOUBLE, BINARY, LIST = range(1, 10)
STRUCT = 12
WIDTHS = {TRUE: 1, FALSE: 1, BYTE: 1, DOUBLE: 8}  # a boolean has its byte only in a list
LONG = 15  # from this length on, a list states it apart
Struct = dict[int, tuple[int, Any]]


def read(stream: IO[bytes], kind: int = STRUCT) -> Any:
    if kind in (I16, I32, I64):
        number = _read_varint(stream)
        return number >> 1 ^ -(number & 1)
    if kind == BINARY:
        return _varint(length := _read_varint(stream)) + stream.read(length)
    if kind == LIST:
        length, kind = divmod(stream.read(1)[0], 16)
        length = _read_varint(stream) if length == LONG else length
        return kind, [read(stream, kind) for _ in range(length)]
    if kind != STRUCT:
        return stream.read(WIDTHS[kind])
    fields, number = Struct(), 0
    while head := stream.read(1)[0]:
        step, kind = divmod(head, 16)
        number = number + step if step else read(stream, I16)
        fields[number] = kind, b"" if kind in (TRUE, FALSE) else read(stream, kind)
    return fields


def encoded(value: Any) -> bytes:
    if isinstance(value, bytes):
        return value
    if isinstance(value, int):
        return _varint(value << 1 ^ value >> 63)
    if isinstance(value, tuple):
        kind, length = value[0], len(value[1])
        head = bytes([min(length, LONG) << 4 | kind]) + _varint(length) * (length >= LONG)
        return b"".join([head, *map(encoded, value[1])])
    parts, last = [], 0
    for number, (kind, item) in value.items():
        step, last = number - last, number
        head = bytes([step << 4 | kind]) if 0 < step < 16 else bytes([kind]) + encoded(number)
        parts += [head, encoded(item)]
    return b"".join([*parts, b"\0"])


def _read_varint(stream: IO[bytes]) -> int:
    number = shift = 0
    while (byte := stream.read(1)[0]) & 128:
        number, shift = number | (byte & 127) << shift, shift + 7
    return number | byte << shift


def _varint(number: int) -> bytes:
    digits = bytearray()
    while number > 127:
        digits.append(number & 127 | 128)
        number >>= 7
    return bytes([*digits, number])
