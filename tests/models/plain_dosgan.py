"""DosGAN's and StarGAN's iteration line by line: nothing shared, batched or skipped."""

import math
from functools import partial

import torch
from torch import nn
from torch.nn import functional as F

from styledial.models.dosgan import networks
from styledial.models.ops.normalisation import InstanceNorm


def run(net, x):
    """With torch's own layers in place of ours."""
    match net:
        case nn.Sequential():
            for layer in net:
                x = run(layer, x)
            return x
        case nn.Conv2d():
            return nn.Conv2d.forward(net, x)
        case nn.ConvTranspose2d():
            return nn.ConvTranspose2d.forward(net, x)
        case InstanceNorm():
            return F.instance_norm(x.contiguous(), weight=net.weight, bias=net.bias)
        case networks.Leaky():
            return F.leaky_relu(x, 0.01)
        case networks.Residual():
            return x + run(net.branch, x)
        case networks.StyleLayer():
            maps = net.linear(x).view(-1, *net.shape).permute(0, 3, 1, 2)
            return F.relu(maps) if net.whole else maps
    return net(x)


def mean_abs(a, b):
    return (a - b).abs().mean()


class PlainWasserstein:
    def __init__(self, method):
        self.method, self.s = method, method.settings
        self.t, self.d = method.translator, method.critic

    def d_adv(self, x):
        return run(self.d.patches, run(self.d.trunk, x))

    def d_head(self, x):
        """As the convolution that the paper describes."""
        maps = run(self.d.trunk, x)
        kernel = self.d.head.weight.view(-1, *maps.shape[2:], maps.shape[1]).permute(0, 3, 1, 2)
        return F.conv2d(maps, kernel).flatten(1)

    def critic_terms(self, batch, y):
        x = batch.source
        epsilon = (1 + torch.erf(batch.noises[0] / math.sqrt(2))).view(-1, 1, 1, 1) / 2
        mixed = (epsilon * x + (1 - epsilon) * y).detach().requires_grad_()
        scores = self.d_adv(mixed)
        (grad,) = torch.autograd.grad(scores, mixed, torch.ones_like(scores), create_graph=True)
        gp = (((grad**2).flatten(1).sum(1).sqrt() - 1) ** 2).mean()
        terms = {"real": -self.d_adv(x).mean(), "fake": self.d_adv(y.detach()).mean(), "gp": gp}
        return terms["real"] + terms["fake"] + self.s.lambda_gp * gp, terms

    def due(self, step):
        return step % self.s.generator_every == self.s.generator_every - 1


class PlainDosGan(PlainWasserstein):
    def __init__(self, method):
        super().__init__(method)
        self.history = []

    def g(self, x, style):
        return run(self.t.decoder, run(self.t.encoder, x) + run(self.t.style_layer, style))

    def update_centroids(self, batch):
        """A mean of all features so far, in which each iteration weighs less than the next."""
        self.history.append((self.t.alpha(batch.source).detach(), batch.source_domain))
        memory = 1 - 1 / (8 * len(self.t.centroids))
        for domain in range(len(self.t.centroids)):
            seen = [
                (memory**age, row)
                for age, (features, domains) in enumerate(reversed(self.history))
                for row in features[domains == domain]
            ]
            total = sum(weight for weight, _ in seen)
            self.t.centroids[domain] = sum(weight * row / total for weight, row in seen)

    def phases(self, batch, step):
        s, alpha, x = self.s, partial(run, self.t.alpha), batch.source
        centroids = self.t.centroids.clone()

        def style():
            return alpha(batch.references[0]) if s.conditional else centroids[batch.target_domain]

        loss, terms = self.critic_terms(batch, self.g(x, style()))
        if s.feature_term != "alpha":
            terms["feature"] = mean_abs(self.d_head(x), alpha(x).detach())
            loss = loss + s.lambda_f * terms["feature"]
        yield "d", self.d, loss, terms
        if not s.pretrained:
            self.update_centroids(batch)
        if not self.due(step):
            return

        y, learners = self.g(x, style()), [self.t.encoder, self.t.style_layer, self.t.decoder]
        terms = {"adv": -self.d_adv(y).mean()}
        if s.feature_term != "none":
            extractor = {"critic": self.d_head, "alpha": alpha}[s.feature_term]
            terms["feature"] = mean_abs(extractor(y), style())
        if s.lambda_im:
            terms["self"] = mean_abs(self.g(x, alpha(x)), x)
            terms["cycle"] = mean_abs(self.g(y, alpha(x)), x)
        if not s.pretrained:
            heads = self.method.heads
            nll = -heads.classes(alpha(x)).log_softmax(1)
            own, even = nll[range(len(x)), batch.source_domain].mean(), nll.mean()
            terms["cross_entropy"] = own + s.alpha.label_smoothing * (even - own)
            if s.alpha.lambda_thumbnail:
                small = F.avg_pool2d(x, (x.shape[2] // 4, x.shape[3] // 4))
                terms["thumbnail"] = mean_abs(heads.thumbnail(alpha(x)), small.flatten(1))
            learners += [self.t.alpha, heads]
        weights = {"feature": s.lambda_f, "self": s.lambda_im, "cycle": s.lambda_im}
        weights["thumbnail"] = s.alpha.lambda_thumbnail
        loss = sum(weights.get(name, 1) * term for name, term in terms.items())
        yield "g", nn.ModuleList(learners), loss, terms


class PlainStarGan(PlainWasserstein):
    def g(self, x, domain):
        code = F.one_hot(domain, len(self.t.codes)).to(x)[:, :, None, None]
        joined = torch.cat([x, code.repeat(1, 1, *x.shape[2:])], 1)
        return run(self.t.decoder, run(self.t.encoder, joined))

    def phases(self, batch, step):
        s, x, source, target = self.s, batch.source, batch.source_domain, batch.target_domain
        loss, terms = self.critic_terms(batch, self.g(x, target))
        terms["cls"] = F.cross_entropy(self.d_head(x), source)
        yield "d", self.d, loss + s.lambda_cls * terms["cls"], terms
        if self.due(step):
            y = self.g(x, target)
            adv, cls = -self.d_adv(y).mean(), F.cross_entropy(self.d_head(y), target)
            cycle = mean_abs(self.g(y, source), x)
            loss = adv + s.lambda_cls * cls + s.lambda_cyc * cycle
            yield "g", self.t, loss, {"adv": adv, "cls": cls, "cycle": cycle}
