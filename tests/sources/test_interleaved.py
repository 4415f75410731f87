import io
import random

from airflow_provider_omgov.sources.decoding.interleaved import InterleavedFile


class Counted(io.BytesIO):
    reads = 0

    def read(self, size=-1):
        self.reads += 1
        return super().read(size)


def test_ranges_that_are_read_in_turn_give_their_bytes_in_few_requests():
    dice = random.Random(0)
    data = dice.randbytes(100_000)
    file, places = InterleavedFile(source := Counted(data)), [0, 20_000, 20_100, 95_000]
    for _ in range(2000):
        index, size = dice.randrange(4), dice.randrange(60)
        file.seek(start := places[index])
        assert file.read(size) == data[start : start + size]
        places[index] = file.tell()
    assert source.reads < 200
