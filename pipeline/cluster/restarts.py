"""What `resources.retries` means, for a training and for a trial alike.

Ray's own limits add up all failures, even those that are days and many checkpoints apart.
"""

from dataclasses import dataclass


@dataclass
class RestartBudget:
    retries: int
    failures: int = 0  # since the last new checkpoint
    saved_step: int = 0

    def allows_restart(self, saved_step: int) -> bool:
        """Counts a failure. `saved_step` is that of the newest checkpoint."""
        self.failures = 1 if saved_step > self.saved_step else self.failures + 1
        self.saved_step = saved_step
        return self.failures <= self.retries
