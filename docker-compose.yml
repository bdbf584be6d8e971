# Needs four secrets in .env. docs/deployment.md shows how to make them.
name: dispatcher

x-environment: &environment
  DATABASE_URL: postgres://dispatcher@postgres/dispatcher
  PGPASSWORD: ${POSTGRES_PASSWORD:?see docs/deployment.md}
  REDIS_URL: redis://:${REDIS_PASSWORD:?see docs/deployment.md}@redis
  SECRET_KEY: ${SECRET_KEY:?see docs/deployment.md}
  DISPATCHER_PUBLIC_URL: ${DISPATCHER_PUBLIC_URL:-http://127.0.0.1:8000}

x-dispatcher: &dispatcher
  build: .
  init: true
  restart: unless-stopped
  environment: *environment
  volumes:
    - data:/data
  depends_on:
    migrate:
      condition: service_completed_successfully
    redis:
      condition: service_healthy

x-often: &often
  interval: 10s
  timeout: 5s
  retries: 3
  start_period: 30s

x-pulse: &pulse
  <<: *often
  test: [CMD-SHELL, "find /tmp/pulse -mmin -1 | grep -q ."]

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    command: [postgres, --max_connections=300, --jit=off, --log_min_error_statement=panic, --log_error_verbosity=terse]
    shm_size: 256m
    stop_grace_period: 1m
    environment:
      POSTGRES_USER: dispatcher
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?see docs/deployment.md}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      <<: *often
      # Over TCP, because the server that sets up a new volume listens on its socket alone.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=dispatcher]

  redis:
    image: redis:8
    restart: unless-stopped
    # Redis carries hints only, so it saves nothing.
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD:?see docs/deployment.md}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?see docs/deployment.md}
    healthcheck:
      <<: *often
      test: [CMD-SHELL, "redis-cli ping | grep -q PONG"]

  migrate:
    <<: *dispatcher
    command: [dispatcher, serve, migrate]
    restart: "no"
    depends_on:
      postgres:
        condition: service_healthy

  web:
    <<: *dispatcher
    command: [dispatcher, serve, web, --host, 0.0.0.0, --port, "8000", --web-processes, "2"]
    environment:
      <<: *environment
      # A proxy on the host arrives from Docker's own network.
      FORWARDED_ALLOW_IPS: 10.0.0.0/8,172.16.0.0/12,192.168.0.0/16
    ports:
      - 127.0.0.1:8000:8000
    healthcheck:
      <<: *often
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/healthz')"]

  worker:
    <<: *dispatcher
    command: [dispatcher, serve, worker, --pulse, /tmp/pulse]
    healthcheck: *pulse

  beat:
    <<: *dispatcher
    command: [dispatcher, serve, beat, --pulse, /tmp/pulse]
    healthcheck: *pulse

  flower:
    <<: *dispatcher
    command: [dispatcher, serve, flower, --host, 0.0.0.0, --port, "5555"]
    environment:
      <<: *environment
      DISPATCHER_FLOWER_PASSWORD: ${FLOWER_PASSWORD:?see docs/deployment.md}
    ports:
      - 127.0.0.1:5555:5555
    healthcheck:
      <<: *often
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:5555/healthcheck')"]

volumes:
  postgres:
  # Backups made before upgrades and restores.
  data:
