# The stages follow `plan` in params.yaml. Each lists only the settings that it uses.
stages:
  # Checks params.yaml, and notes the inputs that DVC cannot see, such as linked folders.
  watch:
    cmd: styledial watch
    always_changed: true
    outs:
      - .styledial/watched:
          cache: false
          persist: true

  draw:
    foreach: ${plan.draw}
    do:
      cmd: styledial shard '${item}'
      deps:
        - .styledial/watched/shard-${item}.json
      params:
        - datasets.${item}
      outs:
        - prepared/${item}

  shard:
    foreach: ${plan.shard}
    do:
      cmd: styledial shard '${key}'
      deps:
        - .styledial/watched/shard-${key}.json
        - ${item}
      params:
        - datasets.${key}
      outs:
        - prepared/${key}

  pretrain:
    foreach: ${plan.pretrain}
    do:
      cmd: styledial pretrain '${key}'
      deps:
        - .styledial/watched/pretrain-${key}.json
        - prepared/${item[0]}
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
        - .styledial/watched/train-${key}.json
        - prepared/${item[0]}
        - prepared/${item[-1]}  # its α, if it has one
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
        - .styledial/watched/evaluate-${key}.json
        - prepared/${item[0]}
        - runs/${key}/model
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
        - .styledial/watched/sweep-${key}.json
        - prepared/${item[1]}
        - prepared/${item[-1]}  # its α, if it has one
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
      - .styledial/watched/report-all.json
      - runs
    params:
      - plan
    outs:
      - reports/index.html
      - reports/tables
