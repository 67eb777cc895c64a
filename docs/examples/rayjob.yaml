# A KubeRay RayJob on two nodes of four GPUs. It has not been run.
#
# It needs:
# - an image with `pip install <styledial's wheel>` and `styledial weights` done;
# - in params.yaml, resources: {device: gpu, workers: 8, storage: s3://bucket/faces};
# - the shards in that storage: `styledial shard`;
# - kubectl create configmap faces --from-file params.yaml
# - a secret, styledial, with AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and any AWS_ENDPOINT_URL.
# Afterwards, `styledial pull` gets the results.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: faces
spec:
  entrypoint: >-
    bash -c 'mkdir -p /tmp/faces && cd /tmp/faces && cp /project/params.yaml . &&
    styledial pull && styledial pretrain && styledial train && styledial evaluate'
  runtimeEnvYAML: |
    env_vars:
      MLFLOW_TRACKING_URI: http://mlflow:5000
      RAY_JOB_STOP_WAIT_TIME_S: "300"
  backoffLimit: 3  # if the head is lost, a new cluster resumes from the last checkpoint
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    rayVersion: 2.61.0
    headGroupSpec:
      rayStartParams: {num-cpus: "0", disable-usage-stats: "true"}
      template:
        spec:
          containers:
            - name: head
              image: registry.example.org/styledial:0.1.0
              envFrom: [{secretRef: {name: styledial}}]
              resources:
                limits: {cpu: 8, memory: 32Gi}
              volumeMounts: [{name: project, mountPath: /project}]
          volumes: [{name: project, configMap: {name: faces}}]
    workerGroupSpecs:
      - groupName: gpus
        # Fixed: a request for more GPUs than the cluster has is refused, so it would not scale up.
        replicas: 2
        minReplicas: 2
        maxReplicas: 2
        rayStartParams: {}
        template:
          spec:
            containers:
              - name: worker
                image: registry.example.org/styledial:0.1.0
                envFrom: [{secretRef: {name: styledial}}]
                resources:
                  limits: {cpu: 32, memory: 128Gi, nvidia.com/gpu: 4}
