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
  sweep:                 # sweep: [the experiment that it varies, its dataset], and perhaps its α
    heads-ablations: [heads-lscgan, heads]

datasets:
  heads: {layout: heads, label: age, size: 128, count: 2000, val: 0.04}
  heads-angle: {layout: heads, label: angle, size: 32, count: 3000}
  people: {layout: heads, label: identity, size: 32, count: 1200, people: 8, val: 0.05, judge: 0.15}
  utkface: {layout: utkface, size: 128}
  # The papers'. docs/data.md says how each is laid out, and docs/dosgan.md which α goes with which.
  ffhq-aging: {layout: ffhq-aging, size: 256, test: 6500, val: 500, judge: 0.0}
  multi-pie: {layout: multi-pie, size: 128, test: 8000, val: 2000, judge: 0.0}
  facescrub: {layout: facescrub, size: 128, test: 20, per_domain: true, val: 0.01, judge: 0.0}
  celeba: {layout: flat, size: 128, crop: [25, 60, 133, 168], test: 2000, val: 0.001, judge: 0.0}
  celeba-hair: {layout: celeba, label: hair, size: [128, 156], test: 2000, val: 0.01, judge: 0.0}
  celeba-gender: {layout: celeba, label: gender, size: [128, 156], test: 2000, val: 0.01, judge: 0.0}
  celeba-age: {layout: celeba, label: age, size: [128, 156], test: 2000, val: 0.01, judge: 0.0}
  seasons: {layout: seasons, size: 256, judge: 0.0}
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
      generator: editing
      width: 40
      max_width: 128
      critic_max_width: 128
      bottleneck: 4
      mlp_width: 128
      rate: 8e-4
      mapping_rate: 2e-4
      muon_rate: 0.02
      muon_momentum: 0.7
      decay_share: 0.5
      beta1: 0.0
      beta2: 0.99
      weight_decay: 0.0
      r1_every: 8
      lambda_r1: 0.3
      lambda_sty: 0.0
      lambda_cyc: 0.0
      lambda_ds: 0.0
      # Drawings are easier for the critics than photos, so the source is held more firmly.
      lambda_domain: 0.6
      lambda_source: 0.0
      lambda_pixels: 5.0
      lambda_content: 18.0
      lambda_keep: 6.0
      lambda_own: 20.0
      lambda_flow: 1.0
      lambda_smooth: 24.0
      lambda_tone: 8.0
      lambda_cdc: 1.0
      lambda_tam: 1.0
      lambda_ccc: 1.0
    train:
      steps: 2500
      batch_size: 4
      seed: 0
      crop: 0.0
      ema: 0.995
      ema_warmup: true
      picker_steps: 100
      aligner_steps: 0  # drawn heads come framed
    validate: {times: 2, fid: none, photos: 32, dial_photos: 4}
    evaluate:
      {fid: inception-tv, lpips: vgg, photos: 100, styles: 2, pictures: 96, dial_photos: 12}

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
      muon_rate: 0.03
      beta1: 0.0
      beta2: 0.99
      lambda_gp: 0.07
      hold_steps: null
      decay_every: 1
      lambda_f: 5.0
      lambda_im: 10.0
    train: {steps: 900, batch_size: 8, ema: 0.99, ema_warmup: true, aligner_steps: 0}
    validate: {times: 2, fid: none, photos: 32}
    evaluate: {fid: inception-tv, lpips: vgg, photos: 64, styles: 2, pictures: 128}

  # The LSC-GAN paper's tables II and IV, at its settings. Plan them on ffhq-aging or multi-pie.
  lscgan: {method: lscgan, model: {}, train: {}, validate: {}, evaluate: {}}
  stargan2: {method: stargan2, model: {}, train: {}, validate: {}, evaluate: {}}
  lscgan-without-fm:
    {method: lscgan, model: {centres: false}, train: {}, validate: {}, evaluate: {}}
  lscgan-without-continuous-loss:
    {method: lscgan, model: {lambda_cdc: 0.0, lambda_ccc: 0.0}, train: {}, validate: {}, evaluate: {}}
  lscgan-without-triplet:
    {method: lscgan, model: {lambda_tam: 0.0}, train: {}, validate: {}, evaluate: {}}

  # The DosGAN paper's experiments, at its settings.
  identities-dosgan: {method: dosgan, model: {}, train: {}, validate: {}, evaluate: {}}
  identities-dosgan-c: {method: dosgan-c, model: {}, train: {}, validate: {}, evaluate: {}}
  identities-stargan: {method: stargan, model: {}, train: {}, validate: {}, evaluate: {}}
  identities-without-im:
    {method: dosgan, model: {lambda_im: 0.0}, train: {}, validate: {}, evaluate: {}}
  identities-without-feature:
    {method: dosgan, model: {feature_term: none}, train: {}, validate: {}, evaluate: {}}
  identities-dosgan-f:
    {method: dosgan, model: {feature_term: alpha}, train: {}, validate: {}, evaluate: {}}
  identities-dosgan-p:
    {method: dosgan, model: {pretrained: false}, train: {}, validate: {}, evaluate: {}}
  celeba-transfer: {method: dosgan-c, model: {}, train: {}, validate: {}, evaluate: {}}
  hair-dosgan: {method: dosgan, model: {}, train: {}, validate: {}, evaluate: {}}
  hair-stargan: {method: stargan, model: {}, train: {}, validate: {}, evaluate: {}}
  gender-dosgan: {method: dosgan, model: {}, train: {}, validate: {}, evaluate: {}}
  gender-stargan: {method: stargan, model: {}, train: {}, validate: {}, evaluate: {}}
  age-dosgan: {method: dosgan, model: {}, train: {}, validate: {}, evaluate: {}}
  age-stargan: {method: stargan, model: {}, train: {}, validate: {}, evaluate: {}}
  seasons-dosgan:
    {method: dosgan, model: {lambda_f: 0.15}, train: {steps: 300000}, validate: {}, evaluate: {}}
  seasons-stargan: {method: stargan, model: {}, train: {steps: 300000}, validate: {}, evaluate: {}}
  shoes-dosgan-c: {method: dosgan-c, model: {lambda_f: 0.5}, train: {}, validate: {}, evaluate: {}}
  handbags-dosgan-c:
    {method: dosgan-c, model: {lambda_f: 0.5}, train: {}, validate: {}, evaluate: {}}

sweeps:
  heads-ablations:
    note: This sweep only shows the machinery. Its trials are far too short to compare methods.
    changes:
      train: {steps: 40}
      validate: {times: 1, photos: 16}
      evaluate: {fid: none, lpips: none, photos: 32, dial_photos: 4}
    seeds: [0]
    variants:
      LSC-GAN: {}
      w/oFM: {model: {centres: false}}
      w/oContinuousLoss: {model: {lambda_cdc: 0.0, lambda_ccc: 0.0}}
      w/oTrip: {model: {lambda_tam: 0.0}}

  # The papers' ablations, and searches round their λ weights. Plan them on `lscgan` and on
  # `identities-dosgan`.
  lscgan-ablations:
    changes: {}
    seeds: [0, 1, 2]
    variants: lscgan  # those of its paper
  lscgan-lambdas:
    search: optuna
    trials: 20
    space:
      model:
        lambda_cdc: {low: 0.1, high: 10, log: true}
        lambda_tam: {low: 0.1, high: 10, log: true}
        lambda_ccc: {low: 0.1, high: 10, log: true}
  dosgan-ablations:
    changes: {}
    seeds: [0, 1, 2]
    variants: dosgan  # those of its paper
  dosgan-lambdas:
    search: optuna
    trials: 20
    space:
      model:
        lambda_f: {low: 0.5, high: 50, log: true}
        lambda_im: {low: 1, high: 100, log: true}

# Changing these two sections reruns nothing.
resources:
  device: auto   # or cpu, gpu
  workers: null  # one on CPUs, or as many GPUs as the batch keeps busy
  trial_workers: 1

logging:
  losses_every: 50
  sheets: 20
  checkpoint_seconds: 300
