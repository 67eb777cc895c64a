# The stages follow `plan` in params.yaml. Each lists only the settings and the code that it uses.
stages:
  draw:
    foreach: ${plan.draw}
    do:
      cmd: styledial shard '${item}'
      deps:
        - pipeline/datasets
        - pipeline/shards/manifest.py
        - pipeline/shards/writer.py
      params:
        - datasets.${item}
      outs:
        - prepared/${item}

  shard:
    foreach: ${plan.shard}
    do:
      cmd: styledial shard '${key}'
      deps:
        - ${item}
        - pipeline/datasets
        - pipeline/shards/manifest.py
        - pipeline/shards/writer.py
      params:
        - datasets.${key}
      outs:
        - prepared/${key}

  pretrain:
    foreach: ${plan.pretrain}
    do:
      cmd: styledial pretrain '${key}'
      deps:
        - prepared/${item[0]}
        - models
        - pipeline/pixels.py
        - pipeline/pretraining.py
        - pipeline/shards
        - pipeline/training
        - pipeline/weights.py
      params:
        - alphas.${key}
      outs:
        - prepared/${key}
      metrics:
        - runs/${key}/metrics.json:
            cache: false

  train:
    foreach: ${plan.train}
    do:
      cmd: styledial train '${key}'
      deps:
        - prepared/${item[0]}
        - prepared/${item[-1]}  # its α, if it has one
        - models
        - pipeline/evaluation
        - pipeline/experiment.py
        - pipeline/inference/calibration.py
        - pipeline/inference/faces.py
        - pipeline/inference/model.py
        - pipeline/metrics
        - pipeline/pixels.py
        - pipeline/shards
        - pipeline/training
        - pipeline/weights.py
      params:
        - experiments.${key}.method
        - experiments.${key}.model
        - experiments.${key}.train
        - experiments.${key}.validate
      outs:
        - runs/${key}/model

  evaluate:
    foreach: ${plan.train}
    do:
      cmd: styledial evaluate '${key}'
      deps:
        - prepared/${item[0]}
        - runs/${key}/model
        - models
        - pipeline/evaluation
        - pipeline/inference/calibration.py
        - pipeline/inference/model.py
        - pipeline/metrics
        - pipeline/pixels.py
        - pipeline/shards
        - pipeline/training
        - pipeline/weights.py
      params:
        - experiments.${key}.evaluate
      outs:
        - runs/${key}/scores.json
        - runs/${key}/domains.csv:
            cache: false
        - runs/${key}/strip.png
        - runs/${key}/diversity.png
      metrics:
        - runs/${key}/metrics.json:
            cache: false
      plots:
        - runs/${key}/dial.csv:
            cache: false
            x: requested
            y: judged
            title: Judged value along the dial
        - runs/${key}/sheet.png
        - runs/${key}/references.png
        - runs/${key}/codes.png

  sweep:
    foreach: ${plan.sweep}
    do:
      cmd: styledial sweep '${key}'
      deps:
        - prepared/${item[1]}
        - prepared/${item[-1]}  # its α, if it has one
        - models
        - pipeline/evaluation
        - pipeline/experiment.py
        - pipeline/inference/calibration.py
        - pipeline/inference/faces.py
        - pipeline/inference/model.py
        - pipeline/metrics
        - pipeline/pixels.py
        - pipeline/shards
        - pipeline/sweeps
        - pipeline/training
        - pipeline/weights.py
      params:
        - experiments.${item[0]}
        - sweeps.${key}
      outs:
        - runs/${key}/trials:
            persist: true  # finished trials are known by their fingerprints, and kept
        - runs/${key}/sweep.json:
            cache: false
        - runs/${key}/best.yaml:
            cache: false
      metrics:
        - runs/${key}/metrics.json:
            cache: false

  report:
    cmd: styledial report
    deps:
      - runs
      - pipeline/report
    params:
      - plan
    outs:
      - reports
