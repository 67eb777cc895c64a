"""A program that ends the embedded Ray's processes once the driver is gone, even by `kill -9`.

Ray's own precaution covers the driver's children, but not their workers and agents.
"""

import select
import shutil
import sys
from contextlib import suppress

import psutil

LOOK_SECONDS = 0.5


def main(scratch: str) -> None:
    """It runs until its input closes. Orphans cannot be traced, so it notes them beforehand."""
    me = psutil.Process()
    driver = me.parent()
    assert driver
    earlier, known = {me, *driver.children(recursive=True)}, set[psutil.Process]()
    print(flush=True)  # the driver may start Ray now
    over = False
    while not over:
        over = bool(select.select([sys.stdin], [], [], LOOK_SECONDS)[0])
        known = {process for process in known if process.is_running()}
        for parent in {driver, *known} if over else {driver}:
            with suppress(psutil.Error):
                known |= set(parent.children(recursive=True)) - earlier
    for process in known:
        with suppress(psutil.Error):
            process.kill()  # psutil checks that its number has not been given to another
    psutil.wait_procs(known, timeout=LOOK_SECONDS)
    shutil.rmtree(scratch, ignore_errors=True)


if __name__ == "__main__":
    main(sys.argv[1])
