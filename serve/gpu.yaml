# Four replicas share each GPU. Ray does not divide its memory: all four must fit.
http_options:
  host: 127.0.0.1  # Any other address needs SRTOP_TOKEN on every node, or `no_token: true` in args.
  port: 8000
  request_timeout_s: 60

# The fast mode. HAProxy serves its metrics on port 9101 of every interface.
controller_options:
  runtime_env: &fast_mode
    env_vars:
      RAY_SERVE_ENABLE_HA_PROXY: "1"
      RAY_SERVE_THROUGHPUT_OPTIMIZED: "1"

logging_config:
  enable_access_log: false

applications:
  - name: srtop
    import_path: srtop.cluster.serve_app:application
    runtime_env: *fast_mode
    args:
      models:
        default: models/default  # A directory on every node, or an s3:// URI.
      device: cuda
    deployments:
      - name: parser
        ray_actor_options:
          num_cpus: 1
          num_gpus: 0.25
        autoscaling_config:
          min_replicas: 1
          max_replicas: 4
          target_ongoing_requests: 32
          upscale_delay_s: 5
          downscale_delay_s: 300
