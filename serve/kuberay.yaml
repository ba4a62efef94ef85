# A RayService for the KubeRay operator, version 1.5.1 or later. Build and push the image, replace
# YOUR_REGISTRY and YOUR_BUCKET below, and create the secret:
#
#     docker build --target cpu --tag YOUR_REGISTRY/srtop:cpu . && docker push YOUR_REGISTRY/srtop:cpu
#     kubectl create secret generic srtop --from-literal=SRTOP_TOKEN=... \
#         --from-literal=AWS_ACCESS_KEY_ID=... --from-literal=AWS_SECRET_ACCESS_KEY=... \
#         --from-literal=AWS_DEFAULT_REGION=...
#     kubectl apply -f serve/kuberay.yaml
apiVersion: ray.io/v1
kind: RayService
metadata:
  name: srtop
spec:
  serveConfigV2: |
    http_options:
      host: 0.0.0.0
      port: 8000
      request_timeout_s: 70
    logging_config:
      enable_access_log: false
    applications:
      - name: srtop
        import_path: srtop.cluster.serve_app:application
        args:
          models:
            default: s3://YOUR_BUCKET/models/default
          device: cpu
        deployments:
          - name: parser
            ray_actor_options:
              num_cpus: 1
            max_replicas_per_node: 1  # A Ray node is a pod, so losing one leaves the other replica.
            autoscaling_config:
              min_replicas: 2
              max_replicas: 8
              target_ongoing_requests: 3
              look_back_period_s: 5
              metrics_interval_s: 1
              upscale_delay_s: 5
              downscale_delay_s: 300
  rayClusterConfig:
    rayVersion: "2.61.0"  # The version in constraints.txt.
    enableInTreeAutoscaling: true
    authOptions:
      mode: token
    headGroupSpec:
      rayStartParams:
        num-cpus: "0"
      template:
        spec:
          containers:
            - name: head
              image: &image YOUR_REGISTRY/srtop:cpu
              env: &fast_mode
                - {name: RAY_SERVE_ENABLE_HA_PROXY, value: "1"}
                - {name: RAY_SERVE_THROUGHPUT_OPTIMIZED, value: "1"}
                # A request to a lost pod would wait forever. Parsing is idempotent, so retry it.
                - {name: RAY_SERVE_HAPROXY_TIMEOUT_SERVER_S, value: "70"}
                - name: RAY_SERVE_HAPROXY_RETRY_ON  # cpu.yaml explains the second line.
                  value: |-
                    conn-failure empty-response response-timeout
                    option http-buffer-request
                # The idle timeout and the body limit of `srtop serve`.
                - {name: RAY_SERVE_HAPROXY_TIMEOUT_CLIENT_S, value: "30"}
                - name: RAY_SERVE_HTTP_PROXY_CALLBACK_IMPORT_PATH
                  value: srtop.cluster.serve_proxy.configure_proxy
              envFrom:
                - secretRef: {name: srtop}
              resources:
                limits: {cpu: "2", memory: 4Gi}
    workerGroupSpecs:
      - groupName: cpu
        replicas: 2
        minReplicas: 2
        maxReplicas: 16  # Twice max_replicas: in an update, a replica starts before its old one stops.
        rayStartParams:
          num-cpus: "1"  # The pod's other CPU is for HAProxy and Ray.
        template:
          spec:
            topologySpreadConstraints:
              - maxSkew: 1
                topologyKey: kubernetes.io/hostname
                whenUnsatisfiable: ScheduleAnyway
                labelSelector:
                  matchLabels: {ray.io/node-type: worker}
            containers:
              - name: worker
                image: *image
                env: *fast_mode
                envFrom:
                  - secretRef: {name: srtop}
                resources:
                  limits: {cpu: "2", memory: 4Gi}
