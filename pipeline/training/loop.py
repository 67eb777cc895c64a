"""THE loop: it makes the updates that a method describes, on one worker or on many."""

import copy
import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from statistics import fmean

import torch
from safetensors.torch import load_file
from torch import Tensor

from styledial.models.method import Batch, Method, Phase, Pretrained
from styledial.pipeline.core.allocator import keep_freed_memory
from styledial.pipeline.core.device import has_bfloat16
from styledial.pipeline.core.errors import UserError
from styledial.pipeline.core.weights import fetch
from styledial.pipeline.data.shards.loader import batches
from styledial.pipeline.data.shards.reader import Split
from styledial.pipeline.data.shards.sampler import Sampler
from styledial.pipeline.training.compiling import Compiled, will_compile
from styledial.pipeline.training.cuda_graphs import CudaGraphs, Outcome
from styledial.pipeline.training.distributed import DistributedContext
from styledial.pipeline.training.settings import Execution, LoopSettings

SINGLE_PROCESS, DEFAULT_EXECUTION = DistributedContext(), Execution()


def diverged(how: str) -> UserError:
    return UserError(
        f"Training diverged: {how}. Earlier checkpoints are kept. "
        "Try a lower rate or smaller λ weights."
    )


class Trainer:
    """A method with its optimizers, its moving average and the number of steps done."""

    def __init__(
        self,
        build: Callable[[], Method],
        settings: LoopSettings,
        device: torch.device,
        distributed: DistributedContext = SINGLE_PROCESS,
        execution: Execution = DEFAULT_EXECUTION,
    ) -> None:
        self.settings, self.device, self.distributed, self.step = settings, device, distributed, 0
        self.micro_batches = execution.micro_batches
        self.dtype = torch.float64 if settings.precision == "float64" else torch.float32
        self.bfloat16 = settings.precision == "bfloat16" or (
            settings.precision == "auto" and all(distributed.all_gather([has_bfloat16(device)]))
        )
        if device.type == "cuda":
            torch.backends.cudnn.benchmark = True  # every step has the same shapes
        else:
            keep_freed_memory()
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(settings.seed)
            self.method = build()
        for network in self.method.modules():
            if isinstance(network, Pretrained):
                network.load(load_file(fetch(network.name)))
        self.method.recomputes = self.micro_batches > 1
        self.method.to(device, self.dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]
        # The same seed is not enough: other processors may round the initial weights otherwise.
        distributed.broadcast(list(self.method.state_dict().values()))
        self.average = product = self.method.product
        if settings.ema > 0:
            self.average = copy.deepcopy(product).requires_grad_(False).eval()
        self.optimizers = self.method.optimizers()
        self._rates = [
            (group, group["lr"]) for o in self.optimizers.values() for group in o.param_groups
        ]
        pairs = zip(self.average.parameters(), product.parameters(), strict=True)
        self._followed = {weight: mean for mean, weight in pairs if weight.requires_grad}
        self._buffers = list(self.average.buffers()), list(product.buffers())
        self._moves_product = {
            name
            for name, optimizer in self.optimizers.items()
            if any(w in self._followed for group in optimizer.param_groups for w in group["params"])
        }
        self._outcomes: list[tuple[int, Outcome]] = []  # by step, since the losses were taken
        compiles = will_compile(execution.compile, device)
        self._compiled = Compiled(self.method.compiled() if compiles else [])
        self.graphs = None
        if execution.cuda_graphs and device.type == "cuda":
            self.graphs = CudaGraphs(self.optimizers.values())

    def run(
        self,
        split: Split,
        after_step: Callable[["Trainer"], None] | None = None,
        until: int | None = None,
    ) -> None:
        """Train up to `until`, or the end. `after_step` is the one way out, for Ray and MLflow."""
        s = self.settings
        sampler = Sampler(
            split.domains,
            self.method.needs,
            batch_size=s.batch_size,
            seed=s.seed,
            flip=split.manifest.flip,
            crop=s.crop,
        )
        for batch in batches(
            split,
            sampler,
            range(self.step, until or s.steps),
            device=self.device,
            dtype=self.dtype,
            rank=self.distributed.rank,
            workers=self.distributed.size,
        ):
            self.iterate(batch)
            if after_step:
                after_step(self)

    def iterate(self, batch: Batch) -> None:
        """One iteration. The host never waits for the device in here."""
        factor = self.method.lr_factor(self.step, self.settings.steps)
        for group, rate in self._rates:
            group["lr"] = rate * factor
        due = self.method.begin(self.step)
        with self._compiled.in_use():
            if self.graphs:
                outcome = self.graphs(self._updates, batch, due)
            else:
                outcome = self._updates(batch, due)
        if self.settings.ema > 0 and outcome.trained & self._moves_product:
            self._update_average()
        self.step += 1
        self._outcomes.append((self.step, outcome))

    def _updates(self, batch: Batch, due: bool) -> Outcome:
        """This may be recorded and replayed, so it must not depend on the step."""
        parts = [self.method.phases(part, due) for part in batch.split(self.micro_batches)]
        done: list[Phase] = []
        while (first := self._differentiate(parts[0])) is not None:
            shares = [first, *filter(None, map(self._differentiate, parts[1:]))]
            self._update(shares)
            done += shares
        return Outcome(
            [f"{phase.name}/{name}" for phase in done for name in phase.terms],
            torch.stack([term for phase in done for term in phase.terms.values()]),
            {name for phase in done for name in phase.trains},
        )

    def _autocast(self) -> torch.autocast:
        # No cache: it would keep weights cast under no_grad, and cut their gradients.
        return torch.autocast(self.device.type, torch.bfloat16, self.bfloat16, cache_enabled=False)

    def _weights(self, phase: Phase) -> list[Tensor]:
        groups = (group for name in phase.trains for group in self.optimizers[name].param_groups)
        return [weight for group in groups for weight in group["params"]]

    def _differentiate(self, phases: Iterator[Phase]) -> Phase | None:
        """Adds the gradients of one part's next phase, and returns that without its graph."""
        with self._autocast():
            phase = next(phases, None)
        if phase is None:
            return None
        # With `inputs`, autograd skips the gradients of all weights that the phase does not train.
        (phase.loss / self.micro_batches).backward(inputs=self._weights(phase))
        terms = {name: term.detach().to(self.dtype) for name, term in phase.terms.items()}
        return replace(phase, loss=phase.loss.detach(), terms=terms)

    def _update(self, parts: list[Phase]) -> None:
        phase, weights = parts[0], self._weights(parts[0])
        for weight in weights:
            if weight.grad is None:  # another worker's share of the batch may have used it
                weight.grad = torch.zeros_like(weight)
        pooled = [
            torch.stack(each).mean(0) for each in zip(*(p.pooled for p in parts), strict=True)
        ]
        self.distributed.all_reduce_mean([*(weight.grad for weight in weights), *pooled])  # type: ignore[list-item]
        for name in phase.trains:
            with self._autocast():  # for Muon's matrix products; the weights stay as they are
                self.optimizers[name].step()
            self.optimizers[name].zero_grad()
        phase.absorb(*pooled)

    @torch.no_grad()
    def _update_average(self) -> None:
        decay = self.settings.ema
        if self.settings.ema_warmup:
            decay = min(decay, self.step / (self.step + 10))
        torch._foreach_lerp_([*self._followed.values()], [*self._followed], 1 - decay)
        if self._buffers[0]:
            torch._foreach_copy_(*self._buffers)

    def take_losses(self) -> dict[str, float]:
        """Each term's mean since the last call, over all workers. All of them must call it."""
        outcomes, self._outcomes = self._outcomes, []
        values, found = torch.cat([outcome.terms for _, outcome in outcomes]), defaultdict(list)
        self.distributed.all_reduce_mean([values])
        names = ((step, name) for step, outcome in outcomes for name in outcome.names)
        for (step, name), value in zip(names, values.tolist(), strict=True):
            if not math.isfinite(value):  # the first such term is the cause of the later ones
                raise diverged(f"{name} became {value} at step {step}")
            found[name].append(value)
        return {name: fmean(each) for name, each in found.items()}
