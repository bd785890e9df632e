# From the repository's root: docker build -f deploy/Dockerfile -t papergate .
FROM python:3.13-slim AS build
COPY . /source
RUN python -m venv /opt/papergate && /opt/papergate/bin/pip install --no-cache-dir "/source[postgres]"

FROM python:3.13-slim
COPY --from=build /opt/papergate /opt/papergate
RUN useradd --uid 10001 --user-group --no-create-home --home-dir /data papergate \
    && install -d -o papergate -g papergate -m 700 /data
# numba keeps the compiled engine in a folder that it can write to.
ENV PATH=/opt/papergate/bin:$PATH PAPERGATE_HOME=/data/home NUMBA_CACHE_DIR=/data/numba
USER 10001:10001
WORKDIR /data
VOLUME /data
EXPOSE 8787
HEALTHCHECK --interval=1m --timeout=20s --start-period=5m \
    CMD ["python", "-c", "import httpx; httpx.get('http://127.0.0.1:8787/healthz', timeout=15, trust_env=False).raise_for_status()"]
ENTRYPOINT ["papergate"]
CMD ["run"]
