# A RayJob for the KubeRay operator, version 1.5.1 or later: it trains on a temporary cluster with
# one GPU. Build and push the image, replace YOUR_REGISTRY and YOUR_BUCKET below, and create the
# secret of serve/kuberay.yaml, of which this job needs the AWS variables:
#
#     docker build --target gpu --tag YOUR_REGISTRY/srtop:gpu . && docker push YOUR_REGISTRY/srtop:gpu
#     kubectl apply -f ray_jobs/kuberay.yaml
#     kubectl logs --follow job/srtop-train
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: srtop-train
spec:
  entrypoint: >-
    python /app/ray_jobs/train.py --preset base
    --data s3://YOUR_BUCKET/data --out s3://YOUR_BUCKET/models/default
  backoffLimit: 1  # A retry gets a new cluster, and resumes from the last checkpoint.
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    rayVersion: "2.61.0"  # The version in constraints.txt.
    authOptions:
      mode: token
    headGroupSpec:
      rayStartParams:
        num-cpus: "0"
      template:
        spec:
          containers:
            - name: head
              image: &image YOUR_REGISTRY/srtop:gpu
              envFrom:
                - secretRef: {name: srtop}
              resources:
                limits: {cpu: "2", memory: 8Gi}
    workerGroupSpecs:
      # The job is submitted once all of these pods are ready. It runs one worker on each GPU.
      - groupName: gpu
        replicas: &pod_count 1
        minReplicas: *pod_count
        maxReplicas: *pod_count
        rayStartParams: {}
        template:
          spec:
            tolerations:
              - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
            containers:
              - name: worker
                image: *image
                envFrom:
                  - secretRef: {name: srtop}
                resources:
                  limits: {cpu: "3", memory: 12Gi, nvidia.com/gpu: 1}
