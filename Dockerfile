ARG PYTHON=3.11

FROM python:${PYTHON}-slim AS build
# `cpu`, or one of PyTorch's CUDA builds, such as `cu130`.
ARG TORCH=cpu
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PATH=/opt/venv/bin:$PATH
WORKDIR /source
COPY constraints.txt .
RUN python -m venv /opt/venv \
    && pip install --no-deps --constraint constraints.txt --index-url "https://download.pytorch.org/whl/${TORCH}" torch
COPY . .
RUN pip install --constraint constraints.txt ".[server]"

FROM python:${PYTHON}-slim
RUN useradd --create-home --uid 10001 chaoscast \
    && install -d -o chaoscast /var/lib/chaoscast/arrays /var/cache/chaoscast \
    && chown chaoscast /var/lib/chaoscast
COPY --from=build /opt/venv /opt/venv
ENV PATH=/opt/venv/bin:$PATH CHAOSCAST_HOME=/var/lib/chaoscast NUMBA_CACHE_DIR=/var/cache/chaoscast
USER 10001
WORKDIR /home/chaoscast
# The cache stays writable: on another kind of processor, the kernels are compiled again at the start.
RUN python -c "from chaoscast_workers.preload import preload; preload()"
EXPOSE 8000
ENTRYPOINT ["chaoscast"]
CMD ["serve", "--host", "0.0.0.0"]
