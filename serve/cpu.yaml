# serve run serve/cpu.yaml, or on a running cluster: serve deploy serve/cpu.yaml
http_options:
  # Replicas listen on this address too, and HAProxy must reach those on other nodes. So set
  # SRTOP_TOKEN for `ray start` on every node. On a single node, 127.0.0.1 works without a token.
  host: 0.0.0.0
  port: 8000
  request_timeout_s: 70

# The fast mode. HAProxy serves its metrics on port 9101 of every interface.
controller_options:
  runtime_env: &fast_mode
    env_vars:
      RAY_SERVE_ENABLE_HA_PROXY: "1"
      RAY_SERVE_THROUGHPUT_OPTIMIZED: "1"
      RAY_SERVE_PROXY_READY_CHECK_TIMEOUT_S: "60"  # Ray's 5 s fail `serve deploy` on a busy node.
      # A request to a lost node would wait forever. Parsing is idempotent, so HAProxy may retry it.
      RAY_SERVE_HAPROXY_TIMEOUT_SERVER_S: "70"  # Keep it above request_timeout_s.
      # HAProxy retries only a request that it buffered whole. Ray has no variable for that option,
      # so it is a second line after `retry-on` in HAProxy's defaults section.
      RAY_SERVE_HAPROXY_RETRY_ON: |-
        conn-failure empty-response response-timeout
        option http-buffer-request
      # The idle timeout and the body limit of `srtop serve`.
      RAY_SERVE_HAPROXY_TIMEOUT_CLIENT_S: "30"
      RAY_SERVE_HTTP_PROXY_CALLBACK_IMPORT_PATH: srtop.cluster.serve_proxy.configure_proxy

logging_config:
  enable_access_log: false

applications:
  - name: srtop
    import_path: srtop.cluster.serve_app:application
    runtime_env: *fast_mode
    args:
      models:
        default: models/default  # A directory on every node, or an s3:// URI.
      device: cpu
      threads: 1  # Keep it equal to num_cpus.
    deployments:
      - name: parser
        ray_actor_options:
          num_cpus: 1
        autoscaling_config:  # This replaces all of the application's autoscaling settings.
          min_replicas: 1
          max_replicas: 8
          target_ongoing_requests: 3
          look_back_period_s: 5
          metrics_interval_s: 1
          upscale_delay_s: 5
          downscale_delay_s: 300
