# An autoscaling cluster on AWS: `ray up ray_cluster.yaml`. See docs/operations.md.
# Replace the image, the bucket, the machine image and the two instance profiles with your own.
cluster_name: vnn
auth_mode: token
max_workers: 22
upscaling_speed: 4.0
idle_timeout_minutes: 5

provider:
  type: aws
  region: us-east-1
  cache_stopped_nodes: false

auth:
  ssh_user: ubuntu

docker:
  image: registry.example.com/vnn:0.1.0 # built from infra/Dockerfile
  container_name: vnn
  run_options:
    - --user=root # the launcher copies its key and token into the container
    - --ulimit=nofile=65536:65536
    - --env=VNN_STORE=s3://example-vnn/store
    # The most that the node types below add up to. Ray does not tell a job.
    - --env=VNN_MAX_CPUS=320
    - --env=VNN_MAX_GPUS=2

head_node_type: head
available_node_types:
  head: # runs drivers, which list sources, commit tables and build the index
    resources: {CPU: 0}
    node_config:
      InstanceType: m7i.2xlarge
      IamInstanceProfile: {Name: vnn-head}
      <<: &machine
        ImageId: ami-0123456789abcdef0 # with Docker, NVIDIA's container toolkit, and driver 580 or later
        MetadataOptions: {HttpTokens: required}
        BlockDeviceMappings:
          - DeviceName: /dev/sda1
            Ebs: {VolumeSize: 200, VolumeType: gp3, Encrypted: true}
  cpu-spot: # renders
    min_workers: 0
    max_workers: 20
    resources: {CPU: 16}
    node_config:
      InstanceType: c7i.4xlarge
      InstanceMarketOptions: {MarketType: spot}
      IamInstanceProfile: {Name: vnn}
      <<: *machine
  gpu: # encodes and trains
    min_workers: 0
    max_workers: 2
    resources: {CPU: 8, GPU: 1}
    docker:
      worker_run_options: [--gpus=all, --env=NVIDIA_VISIBLE_DEVICES=all]
    labels: {vnn/render: never} # or a long queue of files would start these machines too
    node_config:
      InstanceType: g6.2xlarge
      IamInstanceProfile: {Name: vnn}
      <<: *machine

# The image holds everything. Without the empty commands, Ray would install its defaults.
cluster_synced_files: []
setup_commands: []
head_setup_commands: []
worker_setup_commands: []

# The dashboard and the job API listen on loopback: `ray dashboard ray_cluster.yaml` tunnels to them.
head_start_ray_commands:
  - ray stop
  - >-
    ray start --head --port=6379 --object-manager-port=8076 --dashboard-host=127.0.0.1
    --autoscaling-config=~/ray_bootstrap_config.yaml --disable-usage-stats
worker_start_ray_commands:
  - ray stop
  - ray start --address=$RAY_HEAD_IP:6379 --object-manager-port=8076
