"""Notices a cluster that has lost the room for some workers. Ray would wait forever, silently."""

import time
from collections.abc import Callable

from styledial.pipeline.cluster.session import nodes
from styledial.pipeline.config.resources import Resources, Workers
from styledial.pipeline.core.errors import UserError
from styledial.pipeline.core.progress import say

CENSUS_SECONDS = 5.0
SLOW_START_SECONDS = 120.0


class NodeMonitor:
    def __init__(
        self, workers: Workers, resources: Resources, say: Callable[[str], None] = say
    ) -> None:
        self.workers, self.patience, self.say = workers, resources.patience_seconds, say
        self.began = self.looked = self.roomy = time.monotonic()
        self.news = ""

    def look(self, *, starting: bool = False) -> None:
        """Call it often."""
        if (now := time.monotonic()) - self.looked < CENSUS_SECONDS:
            return
        news = ""
        if self.workers.fit_on(nodes()):
            self.roomy = now
            if starting and now - self.began > SLOW_START_SECONDS:
                news = "The workers are still waiting for room on the cluster, or getting the data."
        elif now - self.roomy <= self.patience:
            news = f"The cluster has lost a node. Waiting up to {self.patience:g} s for another."
        else:
            raise UserError(
                f"The cluster has lost a node, and has no room for {self.workers}. Run the "
                "command again to resume, once it has, or with fewer workers."
            )
        if news not in ("", self.news):
            self.say(news)
        self.looked, self.news = now, news
