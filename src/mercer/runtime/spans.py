"""Cutting a range of rows into pieces of work."""

from mercer.runtime.threads import thread_count


def spans(n: int, most: int) -> list[slice]:
    """Cut range(n) into nearly equal slices of about `most` at most. Their lengths suit vector loops."""
    count = -(-n // max(most, 1))
    step = -(-n // max(count, 1))
    if most >= 64:
        step = -(-step // 32) * 32
    return [slice(start, min(start + step, n)) for start in range(0, n, max(step, 1))]


def even_spans(n: int, most: int) -> list[slice]:
    """The same, in a number of slices that keeps all threads busy to the end."""
    count = -(-n // (most * thread_count())) * thread_count()
    return spans(n, max(-(-n // max(count, 1)), 64))
