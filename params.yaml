# What `dvc repro` builds. The sections below are catalogues: only what is named here runs.
# docs/settings.md explains every setting. One that is left out has its paper's value.
plan:
  draw: [heads, people]  # built-in datasets
  shard: {}              # dataset: the folder with its pictures, such as {utkface: ../UTKFace}
  pretrain:              # α: [its dataset]
    people-alpha: [people]
  train:                 # experiment: [its dataset], or [its dataset, its α]
    heads-lscgan: [heads]
    people-dosgan: [people, people-alpha]

datasets:
  heads: {layout: heads, label: age, size: 32, count: 3000}
  heads-angle: {layout: heads, label: angle, size: 32, count: 3000}
  people: {layout: heads, label: identity, size: 32, count: 1200, people: 8, val: 0.05}
  utkface: {layout: utkface, size: 32, judge: 0.3}
  # The DosGAN paper's. docs/dosgan.md says how each is laid out, and which α goes with which.
  facescrub: {layout: folders, size: 128, test: 0.1, val: 0.01, judge: 0.0}
  celeba: {layout: flat, size: 128, crop: [25, 60, 133, 168], test: 0.01, val: 0.001, judge: 0.0}
  celeba-hair: {layout: folders, size: [128, 156], test: 0.01, val: 0.01, judge: 0.0}
  celeba-gender: {layout: folders, size: [128, 156], test: 0.01, val: 0.01, judge: 0.0}
  celeba-age: {layout: folders, size: [128, 156], test: 0.01, val: 0.01, judge: 0.0}
  seasons: {layout: folders, size: 256, judge: 0.0}
  edges2shoes: {layout: pairs, domains: [edges, shoes], size: 128, val: 0.01, judge: 0.0}
  edges2handbags: {layout: pairs, domains: [edges, handbags], size: 128, val: 0.01, judge: 0.0}

alphas:
  people-alpha:
    model: {features: 64, width: 16, max_width: 128, rate: 1e-3, label_smoothing: 0.3}
    train: {steps: 400, batch_size: 32}
  # The paper's.
  identities-alpha: {model: {}, train: {}}
  hair-alpha: {model: {}, train: {}}
  gender-alpha: {model: {}, train: {}}
  age-alpha: {model: {}, train: {}}
  seasons-alpha: {model: {features: 64}, train: {}}
  shoes-alpha: {model: {features: 16}, train: {}}
  handbags-alpha: {model: {features: 16}, train: {}}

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
    evaluate: {judge_steps: 300}

  people-dosgan:
    method: dosgan
    model:
      width: 16
      blocks: 1
      decoder_norm: layer
      style_layer: channels
      critic_width: 24
      critic_max_width: 128
      generator_every: 1
      rate: 8e-4
      beta1: 0.0
      beta2: 0.99
      lambda_gp: 0.07
      hold_steps: null
      decay_every: 1
      lambda_f: 5.0
      lambda_im: 10.0
    train: {steps: 1200, batch_size: 8, ema: 0.99, ema_warmup: true}
    evaluate: {judge_steps: 200}

  # The LSC-GAN paper's table II, at its settings. They suit datasets of 128 or 256 pixels.
  lscgan: {method: lscgan, model: {}, train: {}, evaluate: {}}
  stargan2: {method: stargan2, model: {}, train: {}, evaluate: {}}
  lscgan-without-fm: {method: lscgan, model: {centres: false}, train: {}, evaluate: {}}
  lscgan-without-continuous-loss:
    {method: lscgan, model: {lambda_cdc: 0.0, lambda_ccc: 0.0}, train: {}, evaluate: {}}
  lscgan-without-triplet: {method: lscgan, model: {lambda_tam: 0.0}, train: {}, evaluate: {}}

  # The DosGAN paper's experiments, at its settings.
  identities-dosgan: {method: dosgan, model: {}, train: {}, evaluate: {}}
  identities-dosgan-c: {method: dosgan-c, model: {}, train: {}, evaluate: {}}
  identities-stargan: {method: stargan, model: {}, train: {}, evaluate: {}}
  identities-without-im: {method: dosgan, model: {lambda_im: 0.0}, train: {}, evaluate: {}}
  identities-without-feature:
    {method: dosgan, model: {feature_term: none}, train: {}, evaluate: {}}
  identities-dosgan-f: {method: dosgan, model: {feature_term: alpha}, train: {}, evaluate: {}}
  identities-dosgan-p: {method: dosgan, model: {pretrained: false}, train: {}, evaluate: {}}
  celeba-transfer: {method: dosgan-c, model: {}, train: {}, evaluate: {}}
  hair-dosgan: {method: dosgan, model: {}, train: {}, evaluate: {}}
  hair-stargan: {method: stargan, model: {}, train: {}, evaluate: {}}
  gender-dosgan: {method: dosgan, model: {}, train: {}, evaluate: {}}
  gender-stargan: {method: stargan, model: {}, train: {}, evaluate: {}}
  age-dosgan: {method: dosgan, model: {}, train: {}, evaluate: {}}
  age-stargan: {method: stargan, model: {}, train: {}, evaluate: {}}
  seasons-dosgan: {method: dosgan, model: {lambda_f: 0.15}, train: {steps: 300000}, evaluate: {}}
  seasons-stargan: {method: stargan, model: {}, train: {steps: 300000}, evaluate: {}}
  shoes-dosgan-c: {method: dosgan-c, model: {lambda_f: 0.5}, train: {}, evaluate: {}}
  handbags-dosgan-c: {method: dosgan-c, model: {lambda_f: 0.5}, train: {}, evaluate: {}}

# Changing these two sections reruns nothing.
resources:
  device: auto   # or cpu, gpu
  workers: null  # one on CPUs, or one for each GPU

logging:
  losses_every: 50
  sheets: 20
  checkpoint_seconds: 300
