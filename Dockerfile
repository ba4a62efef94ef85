# Images with srtop and Ray, for KubeRay or for any srtop command. From this directory:
#
#     docker build --target cpu --tag srtop:cpu .
#     docker build --target gpu --tag srtop:gpu .
#
# An image with only srtop-runtime, which serves the model that is mounted at /model:
#
#     docker build --target runtime --tag srtop:runtime .

FROM python:3.14-slim-trixie AS base
# Packages go into /usr/local, because KubeRay may start a login shell, which resets PATH.
ENV UV_PIP_SYSTEM_PYTHON=1 UV_COMPILE_BYTECODE=1 UV_NO_CACHE=1 UV_CONSTRAINT=/app/constraints.txt
WORKDIR /app
COPY constraints.txt pyproject.toml ./
RUN pip install --no-cache-dir "$(grep ^uv== constraints.txt)" \
    && useradd --create-home --uid 1000 srtop \
    && chown srtop /app

FROM base AS runtime-build
COPY . .
RUN uv pip install --prefix /install './runtime[money,s3]'

FROM python:3.14-slim-trixie AS runtime
COPY --from=runtime-build /install /usr/local
USER 1000
EXPOSE 8000
CMD ["srtop", "serve", "--no-ray", "--host", "0.0.0.0", "--model", "/model"]

FROM base AS ray-node
# KubeRay's readiness and liveness probes run wget. Debian keeps only a package's latest version.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends wget \
    && rm -rf /var/lib/apt/lists/*

# PyPI's torch includes the CUDA 13 libraries. The host needs NVIDIA's driver 580 or later.
FROM ray-node AS gpu
# GKE mounts the driver in /usr/local/nvidia.
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility LD_LIBRARY_PATH=/usr/local/nvidia/lib64
# Some of torch's CUDA operators are Triton kernels, whose launchers are compiled on first use.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends gcc libc6-dev \
    && rm -rf /var/lib/apt/lists/*
RUN uv pip install --requirements pyproject.toml
COPY . .
RUN uv pip install --no-deps --editable . && python -m compileall -q srtop
USER 1000
CMD ["srtop", "--help"]

FROM ray-node AS cpu
# This index has a build of torch without CUDA.
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
RUN uv pip install --no-deps --default-index "$TORCH_INDEX" torch \
    && uv pip install --requirements pyproject.toml
COPY . .
RUN uv pip install --no-deps --editable . && python -m compileall -q srtop
USER 1000
CMD ["srtop", "--help"]
