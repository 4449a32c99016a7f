# A whole installation on one machine. Beside this file, write sites.toml, and a .env file that sets
# MYSQL_PASSWORD, REDIS_PASSWORD and WEB_TOKEN to letters and digits. Then:
#   docker compose -f deploy/compose.yaml up -d --build --scale watch=2
name: shardcrawl

x-node: &node
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  restart: unless-stopped
  stop_grace_period: 60s
  volumes: ["search:/var/lib/shardcrawl"]  # The search index, and the filters that the nodes share.
  environment: &settings
    SHARDCRAWL_STORE_URL: mysql://shardcrawl:${MYSQL_PASSWORD:?set it in deploy/.env}@mariadb:3306/shardcrawl
    SHARDCRAWL_REDIS_URL: redis://:${REDIS_PASSWORD:?set it in deploy/.env}@redis:6379/0
  depends_on:
    mariadb: {condition: service_healthy}
    redis: {condition: service_healthy}

services:
  crawl:
    <<: *node
    command: every 900 shardcrawl crawl site -a sites=/etc/shardcrawl/sites.toml
    configs:
      - {source: sites, target: /etc/shardcrawl/sites.toml}

  watch:
    <<: *node
    command: shardcrawl crawl watch

  recheck:
    <<: *node
    command: every 86400 shardcrawl crawl recheck

  web:
    <<: *node
    command: shardcrawl serve --host 0.0.0.0 --port 8000
    environment:
      <<: *settings
      SHARDCRAWL_WEB_TOKEN: ${WEB_TOKEN:?set it in deploy/.env}
      SHARDCRAWL_WEB_WRITE: ${WEB_WRITE:-0}  # With 1, whoever has the token can add sites and erase posts.
    ports: ["127.0.0.1:8000:8000"]

  mariadb:
    image: mariadb:10.11
    restart: unless-stopped
    command: --innodb-buffer-pool-size=512M
    environment:
      MARIADB_DATABASE: shardcrawl
      MARIADB_USER: shardcrawl
      MARIADB_PASSWORD: ${MYSQL_PASSWORD:?}
      MARIADB_RANDOM_ROOT_PASSWORD: "1"
    volumes: ["mariadb:/var/lib/mysql"]
    healthcheck:
      test: healthcheck.sh --connect --innodb_initialized
      interval: 5s
      start_period: 120s

  redis:
    image: redis:7
    restart: unless-stopped
    command: [redis-server, --appendonly, "yes", --maxmemory-policy, noeviction, --requirepass, "${REDIS_PASSWORD:?}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?}
    volumes: ["redis:/data"]
    healthcheck:
      test: redis-cli ping | grep -q PONG
      interval: 5s
      start_period: 120s

configs:
  sites:
    file: sites.toml

volumes:
  mariadb:
  redis:
  search:
