# For `ray job submit --runtime-env runtime-env.yaml --working-dir .`, from a project's folder.
pip:
  # Made by `pip wheel --no-deps <styledial's checkout>` in the project's folder.
  - ${RAY_RUNTIME_ENV_CREATE_WORKING_DIR}/styledial-0.1.0-py3-none-any.whl
config:
  setup_timeout_seconds: 1800  # the first job on each node installs PyTorch
env_vars:
  # Ray shows these in its dashboard and logs, so give credentials to the nodes instead.
  MLFLOW_TRACKING_URI: http://mlflow.example.org:5000
  AWS_ENDPOINT_URL: http://s3.example.org:8333  # leave it out for Amazon's S3
  RAY_JOB_STOP_WAIT_TIME_S: "300"  # for `ray job stop` to get a checkpoint; Ray's default is 3
