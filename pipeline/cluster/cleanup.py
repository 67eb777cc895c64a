"""A program that ends the embedded Ray's processes once the driver is gone, even by `kill -9`.

Ray itself ends the driver's children, but not their workers and agents.
"""

import select
import shutil
import sys
from contextlib import suppress

import psutil

POLL_SECONDS = 0.5


def main(scratch: str) -> None:
    """Runs until stdin closes. Orphans cannot be traced, so descendants are noted beforehand."""
    me = psutil.Process()
    driver = me.parent()
    assert driver
    not_ray, known = {me, *driver.children(recursive=True)}, set[psutil.Process]()
    print(flush=True)  # the driver may start Ray now
    stdin_closed = False
    while not stdin_closed:
        stdin_closed = bool(select.select([sys.stdin], [], [], POLL_SECONDS)[0])
        known = {process for process in known if process.is_running()}
        for parent in {driver, *known} if stdin_closed else {driver}:
            with suppress(psutil.Error):
                known |= set(parent.children(recursive=True)) - not_ray
    for process in known:
        with suppress(psutil.Error):
            process.kill()  # psutil checks that the PID has not been reused
    psutil.wait_procs(known, timeout=POLL_SECONDS)
    shutil.rmtree(scratch, ignore_errors=True)


if __name__ == "__main__":
    main(sys.argv[1])
