"""Notices when the workers no longer fit on the cluster. Ray would wait forever, silently."""

import time
from collections.abc import Callable

from styledial.pipeline.cluster.session import nodes
from styledial.pipeline.config.resources import Resources, Workers
from styledial.pipeline.core.errors import UserError
from styledial.pipeline.core.progress import say

CHECK_SECONDS = 5.0
SLOW_START_SECONDS = 120.0


class NodeMonitor:
    def __init__(
        self, workers: Workers, resources: Resources, say: Callable[[str], None] = say
    ) -> None:
        self.workers, self.patience, self.say = workers, resources.patience_seconds, say
        self.began = self.last_check = self.last_fit = time.monotonic()
        self.last_news = ""

    def check(self, *, starting: bool = False) -> None:
        """Cheap to call often: Ray is asked only once in CHECK_SECONDS."""
        if (now := time.monotonic()) - self.last_check < CHECK_SECONDS:
            return
        news = ""
        if self.workers.fit_on(nodes()):
            self.last_fit = now
            if starting and now - self.began > SLOW_START_SECONDS:
                news = "The workers are still waiting for room on the cluster, or getting the data."
        elif now - self.last_fit <= self.patience:
            news = f"The cluster has lost a node. Waiting up to {self.patience:g} s for another."
        else:
            raise UserError(
                f"The cluster has lost a node, and has no room for {self.workers}. Run the "
                "command again to resume, once it has, or with fewer workers."
            )
        if news not in ("", self.last_news):
            self.say(news)
        self.last_check, self.last_news = now, news
