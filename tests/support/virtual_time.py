"""An event loop on which waiting takes no time, for a recorder and a sandbox that share it.

Loopback delivers within the sending call, so with no socket ready nothing happens before the next timer.
"""

import asyncio
import selectors

from papergate.service.clock import Clock


class _JumpingSelector(selectors.DefaultSelector):
    now_s = 0.0

    def select(self, timeout=None):
        ready = super().select(0 if timeout is not None else 5)
        if not ready and timeout is None:
            raise RuntimeError("every task waits, and no timer is set")
        if not ready and timeout:
            self.now_s += timeout + 1e-7  # past the timer, whatever rounding does
        return ready


class VirtualLoop(asyncio.SelectorEventLoop):
    def __init__(self):
        self._jumping = _JumpingSelector()
        super().__init__(self._jumping)

    def time(self):
        return self._jumping.now_s

    def run_in_executor(self, executor, func, *args):
        """At once, since time would race ahead of a thread."""
        future = self.create_future()
        try:
            future.set_result(func(*args))
        except Exception as error:
            future.set_exception(error)
        return future


def run(coroutine):
    with asyncio.Runner(loop_factory=VirtualLoop) as runner:
        return runner.run(coroutine)


def virtual_clock(start_s):
    """A clock at real speed that reads `start_s` now. Call it on the running loop."""
    loop = asyncio.get_running_loop()
    base_s = start_s - loop.time()
    return Clock(system_s=lambda: base_s + loop.time())
