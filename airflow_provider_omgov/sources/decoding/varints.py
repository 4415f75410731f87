"""Integers of varying length, as Avro and Thrift store them."""

from typing import IO


def unsigned(stream: IO[bytes]) -> int:
    number = 0
    for shift in range(0, 70, 7):
        if not (byte := stream.read(1)):
            break
        number |= (byte[0] & 127) << shift
        if byte[0] < 128:
            return number
    raise EOFError


def signed(stream: IO[bytes]) -> int:
    number = unsigned(stream)
    return (number >> 1) ^ -(number & 1)
