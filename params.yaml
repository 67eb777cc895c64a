# What `dvc repro` builds. The sections below are catalogues: only what is named here runs.
# docs/settings.md explains every setting. One that is left out has its paper's value.
plan:
  draw: [heads]  # built-in datasets
  shard: {}      # dataset: the folder with its pictures, such as {utkface: ../UTKFace}
  train:         # experiment: [its dataset]
    heads-lscgan: [heads]

datasets:
  heads: {layout: heads, label: age, size: 32, count: 3000}
  heads-angle: {layout: heads, label: angle, size: 32, count: 3000}
  utkface: {layout: utkface, size: 32, judge: 0.3}

experiments:
  heads-lscgan:
    method: lscgan
    model:
      width: 16
      max_width: 64
      critic_max_width: 64
      bottleneck: 8
      middle_blocks: 1
      mlp_width: 128
      r1_every: 4
      rate: 8e-4
      mapping_rate: 2e-4
      beta1: 0.0
      beta2: 0.99
      lambda_r1: 0.2
      lambda_cyc: 3.0
      lambda_ds: 0.3
      ds_steps: 1500
      lambda_cdc: 1.0
      lambda_tam: 1.0
      lambda_ccc: 1.0
    train: {steps: 1000, seed: 0, crop: 0.0, ema: 0.995, ema_warmup: true, picker_steps: 300}
    evaluate: {judge_steps: 500}

  # The LSC-GAN paper's table II, at its settings. They suit datasets of 128 or 256 pixels.
  lscgan: {method: lscgan, model: {}, train: {}, evaluate: {}}
  stargan2: {method: stargan2, model: {}, train: {}, evaluate: {}}
  lscgan-without-fm: {method: lscgan, model: {centres: false}, train: {}, evaluate: {}}
  lscgan-without-continuous-loss:
    {method: lscgan, model: {lambda_cdc: 0.0, lambda_ccc: 0.0}, train: {}, evaluate: {}}
  lscgan-without-triplet: {method: lscgan, model: {lambda_tam: 0.0}, train: {}, evaluate: {}}

# Changing these two sections reruns nothing.
resources:
  device: auto   # or cpu, gpu
  workers: null  # one on CPUs, or one for each GPU

logging:
  losses_every: 50
  sheets: 20
  checkpoint_seconds: 300
