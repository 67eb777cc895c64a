"""The training loop: it makes the updates that a method describes, on one worker or on many."""

import copy
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from itertools import chain
from statistics import fmean

import torch
from safetensors.torch import load_file
from torch import Tensor

from styledial.models.method import Batch, Method, Phase, Pretrained
from styledial.pipeline.core.allocator import keep_freed_memory
from styledial.pipeline.core.device import disable_tf32, has_bfloat16
from styledial.pipeline.core.errors import UserError
from styledial.pipeline.core.weights import fetch
from styledial.pipeline.data.shards.loader import batches
from styledial.pipeline.data.shards.reader import Split
from styledial.pipeline.data.shards.sampler import Sampler
from styledial.pipeline.training.compiling import Compiled, will_compile
from styledial.pipeline.training.cuda_graphs import CudaGraphs, StepResult
from styledial.pipeline.training.distributed import DistributedContext
from styledial.pipeline.training.gradients import GradientExchange
from styledial.pipeline.training.settings import Execution, LoopSettings

SINGLE_PROCESS, DEFAULT_EXECUTION = DistributedContext(), Execution()


def diverged(how: str) -> UserError:
    return UserError(
        f"Training diverged: {how}. Earlier checkpoints are kept. "
        "Try a lower learning rate or smaller λ weights."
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
        disable_tf32()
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
        self.method.checkpoints_activations = self.micro_batches > 1
        self.method.to(device, self.dtype, memory_format=torch.channels_last)  # type: ignore[call-overload]
        # The same seed is not enough: other processors may round the initial weights otherwise.
        distributed.broadcast(list(self.method.state_dict().values()))
        self.average = product = self.method.product
        if settings.ema > 0:
            self.average = copy.deepcopy(product).requires_grad_(False).eval()
        self.optimizers = self.method.optimizers()
        groups = [group for o in self.optimizers.values() for group in o.param_groups]
        self._base_lrs = [(group, group["lr"]) for group in groups]
        pairs = zip(self.average.parameters(), product.parameters(), strict=True)
        self._ema_of = {weight: ema for ema, weight in pairs if weight.requires_grad}
        self._buffers = list(self.average.buffers()), list(product.buffers())
        self._ema_optimizers = {
            name for name in self.optimizers if self._ema_of.keys() & self._weights([name])
        }
        self._results: list[tuple[int, StepResult]] = []  # by step, since the last `take_losses`
        networks = self.method.compiled() if will_compile(execution.compile, device) else []
        self.compiled = Compiled(networks, required=bool(execution.compile))
        self.graphs = None
        if execution.cuda_graphs and device.type == "cuda":
            self.graphs = CudaGraphs(self.optimizers.values())

    def run(
        self,
        split: Split,
        after_step: Callable[["Trainer"], None] | None = None,
        until: int | None = None,
    ) -> None:
        """Train up to `until`, or the end. Ray and MLflow plug in through `after_step`."""
        s = self.settings
        sampler = Sampler(
            split.domains,
            self.method.needs,
            batch_size=s.batch_size,
            seed=s.seed,
            flip=split.manifest.flip,
            crop=s.crop,
            truths=split.truths if self.method.needs.truths else (),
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
        for group, lr in self._base_lrs:
            group["lr"] = lr * factor
        due = self.method.begin(self.step)
        with self.compiled.in_use():
            if self.graphs:
                result = self.graphs(self._updates, batch, due)
            else:
                result = self._updates(batch, due)
        if self.settings.ema > 0 and result.trained & self._ema_optimizers:
            self._update_average()
        self.step += 1
        self._results.append((self.step, result))

    def _updates(self, batch: Batch, due: bool) -> StepResult:
        """May be recorded as a CUDA graph and replayed, so it must not depend on the step."""
        parts = [self.method.phases(part, due) for part in batch.split(self.micro_batches)]
        done: list[Phase] = []
        while (first := self._forward(parts[0])) is not None:
            # One micro-batch at a time, or they would save no memory.
            same_phase = chain([first], filter(None, map(self._forward, parts[1:])))
            done += self._update(first.trains, same_phase)
        return StepResult(
            [f"{phase.name}/{name}" for phase in done for name in phase.terms],
            torch.stack([term for phase in done for term in phase.terms.values()]),
            {name for phase in done for name in phase.trains},
        )

    def _autocast(self) -> torch.autocast:
        # No cache: it would keep weights cast under no_grad, and cut their gradients.
        return torch.autocast(self.device.type, torch.bfloat16, self.bfloat16, cache_enabled=False)

    def _weights(self, optimizers: Iterable[str]) -> list[Tensor]:
        groups = (group for name in optimizers for group in self.optimizers[name].param_groups)
        return [weight for group in groups for weight in group["params"]]

    def _forward(self, phases: Iterator[Phase]) -> Phase | None:
        with self._autocast():
            return next(phases, None)

    def _update(self, optimizers: Sequence[str], parts: Iterator[Phase]) -> list[Phase]:
        """One phase's update, from each micro-batch's loss. Returns those phases, detached."""
        weights, done = self._weights(optimizers), []
        exchange = GradientExchange(self.distributed, weights)
        for number, phase in enumerate(parts, 1):
            with exchange.overlapping() if number == self.micro_batches else nullcontext():
                # With `inputs`, autograd skips the gradients of all other weights.
                (phase.loss / self.micro_batches).backward(inputs=weights)
            terms = {name: term.detach().to(self.dtype) for name, term in phase.terms.items()}
            done.append(replace(phase, loss=phase.loss.detach(), terms=terms))
        by_part = zip(*(phase.statistics for phase in done), strict=True)
        statistics = [torch.stack(values).mean(0) for values in by_part]
        exchange.finish(statistics)
        for name in optimizers:
            with self._autocast():  # for Muon's matrix products; the weights stay as they are
                self.optimizers[name].step()
            self.optimizers[name].zero_grad()
        done[0].update_statistics(*statistics)
        return done

    @torch.no_grad()
    def _update_average(self) -> None:
        decay = self.settings.ema
        if self.settings.ema_warmup:
            decay = min(decay, self.step / (self.step + 10))
        torch._foreach_lerp_([*self._ema_of.values()], [*self._ema_of], 1 - decay)
        if self._buffers[0]:
            torch._foreach_copy_(*self._buffers)

    def take_losses(self) -> dict[str, float]:
        """Each term's mean since the last call, over all workers. Every worker must call this."""
        results, self._results = self._results, []
        values, by_name = torch.cat([result.terms for _, result in results]), defaultdict(list)
        self.distributed.all_reduce_mean([values])
        names = ((step, name) for step, result in results for name in result.names)
        for (step, name), value in zip(names, values.tolist(), strict=True):
            if not math.isfinite(value):  # the first such term is the cause of the later ones
                raise diverged(f"{name} became {value} at step {step}")
            by_name[name].append(value)
        return {name: fmean(each) for name, each in by_name.items()}
