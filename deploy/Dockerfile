# From the repository's root: docker build -f deploy/Dockerfile -t dask-renyi .
FROM python:3.12-slim AS base

FROM base AS build
ARG EXTRAS=s3
COPY . /source
RUN python -m venv --without-pip /opt/venv \
    && python -m pip --python /opt/venv/bin/python install --no-cache-dir "/source[${EXTRAS}]" \
    && find /opt/venv -type d -name tests -prune -exec rm -r {} +

FROM base
COPY --from=build /opt/venv /opt/venv
# All that is written goes under /tmp, so the rest of the file system can be read-only.
ENV PATH=/opt/venv/bin:$PATH HOME=/tmp NUMBA_CACHE_DIR=/tmp/numba MPLCONFIGDIR=/tmp/matplotlib
USER 10001:10001
WORKDIR /tmp
CMD ["dask-renyi", "--help"]
