"""StarGAN v2 and LSC-GAN written line by line, with no shared work and no fused layer.

It borrows the real modules for their weights alone, and never calls their `forward`.
"""

import math

import torch
from torch import nn
from torch.nn import functional as F


def lrelu(x):
    return F.leaky_relu(x, 0.2)


def conv(layer, x):
    return F.conv2d(x, layer.weight, layer.bias, padding=layer.weight.shape[-1] // 2)


def linear(layer, x):
    return x @ layer.weight.T + layer.bias


def norm(layer, x):
    if isinstance(layer, nn.Identity):
        return x
    return F.instance_norm(x.contiguous(), weight=layer.weight, bias=layer.bias)


def adain(layer, x, s):
    gamma, beta = linear(layer.affine, s)[:, :, None, None].chunk(2, dim=1)
    return (1 + gamma) * F.instance_norm(x.contiguous()) + beta


def res_block(block, x):
    skip = x if isinstance(block.shortcut, nn.Identity) else conv(block.shortcut, x)
    h = conv(block.conv1, lrelu(norm(block.norm1, x)))
    if block.halve:
        h, skip = F.avg_pool2d(h, 2), F.avg_pool2d(skip, 2)
    h = conv(block.conv2, lrelu(norm(block.norm2, h)))
    return (h + skip) / math.sqrt(2)


def styled_block(block, x, s):
    h = lrelu(adain(block.norm1, x, s))
    if block.doubles:
        h, x = F.interpolate(h, scale_factor=2), F.interpolate(x, scale_factor=2)
    h = conv(block.conv2, lrelu(adain(block.norm2, conv(block.conv1, h), s)))
    skip = x if isinstance(block.shortcut, nn.Identity) else conv(block.shortcut, x)
    return (h + skip) / math.sqrt(2)


def encoder(blocks, x):
    x = conv(blocks[0], x)
    for block in blocks[1:]:
        x = res_block(block, x)
    return x


def trunk(net, x):
    x = lrelu(encoder(net.blocks, x))
    _, channels, height, width = x.shape
    kernel = net.summary.weight.view(-1, height, width, channels).permute(0, 3, 1, 2)
    return lrelu(F.conv2d(x, kernel, net.summary.bias)).flatten(1)


def mapping(net, z, domains):
    for layer in net.shared[::2]:
        z = F.relu(linear(layer, z))
    rows = []
    for h, domain in zip(z, domains.tolist(), strict=True):
        for layer in net.branches[::2]:
            h = h @ layer.weight[domain] + layer.bias[domain, 0]
            if layer is not net.branches[-1]:
                h = F.relu(h)
        rows.append(h)
    return torch.stack(rows)


def residual(net, code, *conditions):
    first, second, last = net.layers[::2]
    h = F.relu(linear(first, torch.cat([code, *conditions], dim=-1)))
    return code + linear(last, F.relu(linear(second, h)))


def recoloured(x, reference):
    result = torch.empty_like(x)
    for row in range(len(x)):
        for channel in range(3):
            old, new = x[row, channel], reference[row, channel]
            standard = (old - old.mean()) / (old.std() + 0.05)
            result[row, channel] = standard * (new.std() + 0.05) + new.mean()
    return result


def sum_of(*parts):
    return sum(loss for loss, _ in parts), {k: v for _, terms in parts for k, v in terms.items()}


def mean_of(a, b):
    return (a[0] + b[0]) / 2, {name: (a[1][name] + b[1][name]) / 2 for name in a[1]}


class Plain:
    def __init__(self, method):
        self.method, self.s = method, method.settings
        self.styles, self.editors = method.translator.styles, method.translator.editors
        self.centred = getattr(self.s, "centres", False)
        self.domains = method.critic.heads.out_features

    def G(self, x, s):
        net = self.method.translator.generator
        x = encoder(net.encoder, x)
        for block in net.decoder:
            x = styled_block(block, x, s)
        return conv(net.to_rgb, lrelu(norm(net.norm, x)))

    def logits(self, x):
        net = self.method.critic
        return linear(net.heads, trunk(net.trunk, x))

    def D(self, x, y):
        return self.logits(x)[range(len(y)), y]

    def cross_entropy(self, x, y):
        return -self.logits(x).softmax(1)[range(len(y)), y].log().mean()

    def F(self, y):
        if self.centred:
            constant = self.styles.constant.expand(len(y), -1)
            return mapping(self.styles.centre_mapping, constant, y)
        noises = self.styles.centre_noises
        return torch.stack(
            [mapping(self.styles.mapping, noises, one.expand(len(noises))).mean(0) for one in y]
        )

    def M(self, z, y):
        if self.centred:
            return residual(self.styles.noise_mapping, self.F(y), z)
        return mapping(self.styles.mapping, z, y)

    def E(self, x, y):
        net = self.styles.encoder
        if self.centred:
            return residual(net.head, self.F(y), trunk(net.trunk, x))
        return linear(net[1], trunk(net[0], x)).view(len(y), self.domains, -1)[range(len(y)), y]

    def critic_loss(self, batch, style, step, real=None):
        real, domain = real or (batch.source, batch.source_domain)
        x = real.clone().requires_grad_()
        out = self.D(x, domain)
        terms = {"real": F.binary_cross_entropy_with_logits(out, torch.ones_like(out))}
        loss = terms["real"]
        if step % self.s.r1_every == 0:
            (gradient,) = torch.autograd.grad(out.sum(), x, create_graph=True)
            terms["r1"] = 0.5 * gradient.pow(2).flatten(1).sum(1).mean()
            loss = loss + self.s.lambda_r1 * self.s.r1_every * terms["r1"]
        if self.s.lambda_domain:
            terms["domain"] = self.cross_entropy(real, domain)
            loss = loss + terms["domain"]
        out = self.D(self.G(batch.source, style).detach(), batch.target_domain)
        terms["fake"] = F.binary_cross_entropy_with_logits(out, torch.zeros_like(out))
        return loss + terms["fake"], terms

    def picture_loss(self, batch, style, kept):
        """The terms that every result has, which should stay near `kept`."""
        y, s, fake = batch.target_domain, self.s, self.G(batch.source, style)
        out = self.D(fake, y)
        loss = F.binary_cross_entropy_with_logits(out, torch.ones_like(out))
        terms = {"adv": loss}
        if s.lambda_domain:
            terms["domain"] = self.cross_entropy(fake, y)
            loss = loss + s.lambda_domain * terms["domain"]
        if s.lambda_keep or s.lambda_own:
            terms["keep"] = (fake - kept).abs().mean()
            terms["own"] = (fake - kept)[batch.source_domain == y].abs().sum() / fake.numel()
            loss = loss + s.lambda_keep * terms["keep"] + s.lambda_own * terms["own"]
        return loss, terms

    def style_loss(self, batch, style, other_style, step):
        x, y, s = batch.source, batch.target_domain, self.s
        fake = self.G(x, style)
        sty = (self.E(fake, y) - style).abs().mean()
        ds = (fake - self.G(x, other_style).detach()).abs().mean()
        cyc = (self.G(fake, self.E(x, batch.source_domain)) - x).abs().mean()
        lambda_ds = s.lambda_ds * max(0, 1 - step / s.ds_steps)
        loss = s.lambda_sty * sty - lambda_ds * ds + s.lambda_cyc * cyc
        terms = {"sty": sty, "ds": ds, "cyc": cyc}
        if s.updates == 2:
            terms = {name: term for name, term in terms.items() if getattr(s, f"lambda_{name}")}
        return loss, terms

    def continuity_loss(self, batch):
        if self.editors is None:
            return 0, {}
        c = self.F(torch.arange(self.domains))
        cdc = tam = ccc = 0 * c.sum()
        for i, t in zip(batch.source_domain.tolist(), batch.target_domain.tolist(), strict=True):
            if i == t:
                continue
            there, back = self.editors.older, self.editors.younger
            if t < i:
                there, back = back, there
            edited = c[i]
            for _ in range(abs(t - i)):
                edited = residual(there, edited)
            returned = edited
            for _ in range(abs(t - i)):
                returned = residual(back, returned)
            cdc = cdc + (c[t] - edited).abs().mean()
            ccc = ccc + (c[i] - returned).abs().mean()
            tam = tam + max(
                F.relu(edited.dist(c[t]) - edited.dist(c[j]) + self.s.margin * abs(t - j))
                for j in range(self.domains)
            )
        size = len(batch.source)
        cdc, tam, ccc = cdc / size, tam / size, ccc / size
        loss = self.s.lambda_cdc * cdc + self.s.lambda_tam * tam + self.s.lambda_ccc * ccc
        return loss, {"cdc": cdc, "tam": tam, "ccc": ccc}

    def phases(self, batch, step):
        """Yields (name, the networks that learn, loss, terms)."""
        x, y, (z1, z2) = batch.source, batch.target_domain, batch.noises
        ref1, ref2 = batch.references[0], batch.references[-1]
        critic, translator = self.method.critic, self.method.translator
        if self.s.updates == 2:
            by_noise = self.critic_loss(batch, self.M(z1, y), step)
            by_reference = self.critic_loss(batch, self.E(ref1, y), step, (ref1, y))
            yield "d", critic, *mean_of(by_noise, by_reference)
            by_noise = self.picture_loss(batch, self.M(z1, y), x)
            by_reference = self.picture_loss(batch, self.E(ref1, y), recoloured(x, ref1))
            star = self.style_loss(batch, self.M(z1, y), self.M(z2, y), step)
            both = mean_of(by_noise, by_reference)
            yield "g", translator, *sum_of(both, star, self.continuity_loss(batch))
            return
        yield "d_noise", critic, *self.critic_loss(batch, self.M(z1, y), step)
        yield "d_reference", critic, *self.critic_loss(batch, self.E(ref1, y), step)
        picture = self.picture_loss(batch, self.M(z1, y), x)
        star = self.style_loss(batch, self.M(z1, y), self.M(z2, y), step)
        yield "g_noise", translator, *sum_of(picture, star, self.continuity_loss(batch))
        picture = self.picture_loss(batch, self.E(ref1, y), recoloured(x, ref1))
        star = self.style_loss(batch, self.E(ref1, y), self.E(ref2, y), step)
        yield "g_reference", translator.generator, *sum_of(picture, star)
