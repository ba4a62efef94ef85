# A Ray cluster on AWS: a CPU head, and GPU workers that start when a job needs them.
# Fill in the values marked REPLACE (docs/clusters.md explains each), then, from this directory:
#
#     ray up cluster.yaml
#     ray dashboard cluster.yaml     # a tunnel to the job API, over SSH
#     ray job submit --address http://127.0.0.1:8265 -- \
#         python ray_jobs/train.py --data s3://BUCKET/data --out s3://BUCKET/model
#
# To upgrade srtop on the cluster, update this checkout and repeat `ray up`.

cluster_name: srtop
auth_mode: token
max_workers: 4
idle_timeout_minutes: 5

provider:
  type: aws
  region: us-west-2
  cache_stopped_nodes: false

auth:
  ssh_user: ubuntu

head_node_type: head
available_node_types:
  head:
    # srtop reads `resources` and `max_workers` to know what the cluster can grow to.
    resources: {CPU: 4}
    node_config:
      InstanceType: m6i.xlarge
      # Ubuntu 24.04 with NVIDIA's driver 580 or later, which torch's CUDA 13 needs, such as a
      # current Deep Learning Base GPU AMI of your region.
      ImageId: &image ami-REPLACE
      # Admits its own members, and SSH from your address. Ray's default admits SSH from anywhere.
      SecurityGroupIds: &firewall [sg-REPLACE]
      # May use the bucket, and start and stop instances with the workers' role.
      # docs/clusters.md has both IAM policies.
      IamInstanceProfile: {Name: REPLACE-srtop-head}
      MetadataOptions: &metadata {HttpTokens: required}
      BlockDeviceMappings: &disk
        - DeviceName: /dev/sda1
          Ebs: {VolumeSize: 150, VolumeType: gp3, Encrypted: true}
  gpu:
    min_workers: 0
    max_workers: 4
    resources: {CPU: 4, GPU: 1}
    node_config:
      InstanceType: g6.xlarge
      ImageId: *image
      SecurityGroupIds: *firewall
      # May use the bucket.
      IamInstanceProfile: {Name: REPLACE-srtop-worker}
      MetadataOptions: *metadata
      BlockDeviceMappings: *disk

file_mounts:
  ~/code: .
rsync_filter: [.gitignore]

setup_commands:
  # After a boot, Ubuntu's automatic upgrade holds apt's locks for minutes. Triton needs gcc.
  - >-
    for attempt in $(seq 90); do sudo apt-get update &&
    sudo apt-get install --yes python3-venv gcc libc6-dev && exit; sleep 10; done; exit 1
  - python3 -m venv ~/uv && ~/uv/bin/pip install --constraint ~/code/constraints.txt uv
  # Ubuntu's own Python is too old. Ray needs the same one on every node, down to its patch number.
  - ~/uv/bin/uv venv --allow-existing --python 3.14.8 ~/venv
  # With constraints.txt, a worker that starts later gets the head's versions.
  - >-
    ~/uv/bin/uv pip install --python ~/venv --compile-bytecode
    --constraint ~/code/constraints.txt --editable ~/code
  - >-
    grep --quiet venv/bin ~/.bashrc ||
    echo 'export PATH=~/venv/bin:$PATH AWS_DEFAULT_REGION=us-west-2' >> ~/.bashrc
head_setup_commands: []  # Ray's default installs boto3, which srtop already depends on.

head_start_ray_commands:
  - ray stop
  - >-
    ulimit -n 65536; cd ~/code; ray start --head --port=6379 --dashboard-host=127.0.0.1
    --disable-usage-stats --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ulimit -n 65536; ray start --address=$RAY_HEAD_IP:6379
