# Build from the project's root: docker build -f deploy/Dockerfile -t shardcrawl .
FROM python:3.11-slim

WORKDIR /src
COPY requirements.txt .
RUN pip install --no-cache-dir -r requirements.txt
COPY pyproject.toml setup.py shardcrawl.pth README.md LICENSE ./
COPY shardcrawl shardcrawl
COPY crawler crawler
COPY pipelines pipelines
COPY settings settings
RUN pip install --no-cache-dir '.[web,files]' \
    && useradd --system shardcrawl \
    && install -d -o shardcrawl /var/lib/shardcrawl
COPY deploy/every /usr/local/bin/every

USER shardcrawl
WORKDIR /var/lib/shardcrawl
ENV SHARDCRAWL_DATA_DIR=/var/lib/shardcrawl
CMD ["shardcrawl", "status"]
