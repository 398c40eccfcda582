# From the checkout: docker build -f infra/Dockerfile -t registry.example.com/vnn:0.1.0 .
# One image serves every node: on Linux, torch's wheel brings its own CUDA libraries. They are
# CUDA 13's, so a GPU node needs NVIDIA's driver 580 or later. NVIDIA_VISIBLE_DEVICES is left to
# the cluster's files: set here, it would show every GPU of a shared node to a pod that asked for none.
FROM python:3.11-slim-trixie

# Ray's launcher and autoscaler use ssh and rsync, KubeRay's probes wget, and torch.compile gcc.
# Debian drops superseded versions from its archive, so these are not pinned.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install -y --no-install-recommends gcc libc6-dev openssh-client rsync wget \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 1000 vnn

WORKDIR /src
COPY . .
RUN pip install --no-cache-dir -c constraints.txt .

ENV RAY_USAGE_STATS_ENABLED=0 \
    NVIDIA_DRIVER_CAPABILITIES=compute,utility
USER 1000
WORKDIR /home/vnn

# The encoders are part of the image, so that no node needs the hub.
ARG ENCODERS=default
ENV VNN_CACHE=/home/vnn/.cache/vnn
# hadolint ignore=SC2086
RUN python -m vnn_core.models.download $ENCODERS && rm -rf /home/vnn/.cache/huggingface

CMD ["vnn", "--help"]
