# The stages follow `plan` in params.yaml. Each lists only the settings that it uses.
stages:
  draw:
    foreach: ${plan.draw}
    do:
      cmd: styledial shard '${item}'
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
      params:
        - experiments.${key}.method
        - experiments.${key}.model
        - experiments.${key}.train
      outs:
        - runs/${key}/model

  evaluate:
    foreach: ${plan.train}
    do:
      cmd: styledial evaluate '${key}'
      deps:
        - prepared/${item[0]}
        - runs/${key}/model
      params:
        - experiments.${key}.evaluate
      metrics:
        - runs/${key}/metrics.json:
            cache: false
      plots:
        - runs/${key}/dial.csv:
            cache: false
            x: position
            y: expected
            title: Judged value along the dial
        - runs/${key}/sheet.png
        - runs/${key}/references.png
