"""The signals that ask a job to end."""

import signal
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager


def ending() -> list[int]:
    """SIGTERM, and the SIGHUP of a closed terminal unless `nohup` has it ignored."""
    hangup = getattr(signal, "SIGHUP", None)  # Windows has none
    heard = hangup and signal.getsignal(hangup) != signal.SIG_IGN
    return [signal.SIGTERM, hangup] if hangup and heard else [signal.SIGTERM]


@contextmanager
def handling(numbers: Iterable[int], handler: Callable[[int, object], None]) -> Iterator[None]:
    """Handle these signals for a while, if this is the thread that can."""
    in_main = threading.current_thread() is threading.main_thread()
    before = {number: signal.signal(number, handler) for number in numbers if in_main}
    try:
        yield
    finally:
        for number, old in before.items():
            signal.signal(number, old)
