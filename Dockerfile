# Serves the model folder that is mounted at /data/model. docs/server.md has the commands.
FROM python:3.11-slim

# PyPI's torch for Linux brings gigabytes of CUDA, which serving never uses.
RUN pip install --no-cache-dir torch --index-url https://download.pytorch.org/whl/cpu

WORKDIR /source
COPY setup.cfg pyproject.toml README.md LICENSE ./
COPY props props
COPY recbole_vq recbole_vq
RUN pip install --no-cache-dir ".[serve,postgres]"

# Any user may write the caches, so that --user can name the owner of the model folder. With --store, /data may be empty.
RUN install -d -m 1777 /cache /data
ENV HOME=/cache USER=server HF_HOME=/cache/huggingface NUMBA_CACHE_DIR=/cache/numba RECBOLE_VQ_CACHE=/cache/recbole-vq
WORKDIR /cache
USER 1000:1000

EXPOSE 8000
HEALTHCHECK --start-period=120s \
    CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/health')"]
ENTRYPOINT ["recbole-vq", "serve", "/data/model", "--host=0.0.0.0", "--port=8000", "--token_file=/run/secrets/token"]
