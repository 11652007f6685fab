"""Parquet, a few rows at a time."""

from itertools import chain
from typing import IO

from nemo_opsa.data.limits import check_file_size
from nemo_opsa.data.rows import Records
from nemo_opsa.errors import InputError


def read_parquet(stream: IO[bytes], name: str) -> Records:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        # Without a buffer size, a whole row group is read at once, and that may be the whole file.
        file = pq.ParquetFile(stream, buffer_size=2**20, pre_buffer=False)
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        check_file_size(sum(group.total_byte_size for group in groups), name)
        batches = file.iter_batches(batch_size=256, use_threads=False)
        for number, cells in enumerate(chain.from_iterable(batch.to_pylist() for batch in batches), 1):
            yield f"{name}, row {number}", cells
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        raise InputError(
            f"{name} is a damaged or incomplete Parquet file ({error}). Copy it again."
        ) from error
