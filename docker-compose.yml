# moodbase on PostgreSQL and Redis, behind a TLS proxy. Put your settings in .env: see docs/operator.md.
name: moodbase

x-moodbase: &moodbase
  build: .
  environment:
    DATABASE_URL: postgres://moodbase@postgres:5432/moodbase
    PGPASSFILE: /run/password/pgpass
    REDIS_URL: redis://redis:6379/0
    MOODBASE_URL: https://${MOODBASE_HOST:-localhost}
    MOODBASE_TIME_ZONE: ${MOODBASE_TIME_ZONE:-UTC}
    MOODBASE_FROM_EMAIL: ${MOODBASE_FROM_EMAIL:-}
    MOODBASE_IDLE_MINUTES: ${MOODBASE_IDLE_MINUTES:-30}
    EMAIL_URL: ${EMAIL_URL:-}
  volumes:
    - home:/var/lib/moodbase
    - password:/run/password:ro
  networks: [front, back]
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  depends_on:
    init: {condition: service_completed_successfully}
    redis: {condition: service_healthy}

x-often: &often {interval: 10s, timeout: 5s, retries: 6, start_period: 30s}
x-seldom: &seldom {interval: 60s, timeout: 30s, retries: 3, start_period: 60s}

services:
  proxy:
    image: caddy:2
    environment:
      MOODBASE_HOST: ${MOODBASE_HOST:-localhost}
    ports: ["80:80", "443:443"]
    volumes:
      - ./deploy/Caddyfile:/etc/caddy/Caddyfile:ro
      - certificates:/data
    networks: [front]
    restart: unless-stopped
    depends_on:
      web: {condition: service_healthy}
    healthcheck:
      <<: *often
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:8080/healthz"]

  web:
    <<: *moodbase
    command: [web, --host, 0.0.0.0, --port, "8000"]
    healthcheck:
      <<: *often
      test: [CMD, python, -c, "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/healthz')"]

  # Fits, imports and exports. For more: docker compose up --detach --scale worker=4
  worker:
    <<: *moodbase
    command: [worker, --queue, bulk, --concurrency, "2"]
    stop_grace_period: 1m
    healthcheck:
      <<: *seldom
      test: [CMD, moodbase, health, bulk]

  # Alerts' e-mail and escalation, which must never wait behind a fit.
  urgent-worker:
    <<: *moodbase
    command: [worker, --queue, urgent]
    healthcheck:
      <<: *seldom
      test: [CMD, moodbase, health, urgent]

  beat:
    <<: *moodbase
    command: [scheduler]
    healthcheck:
      <<: *seldom
      test: [CMD, moodbase, health, scheduler]

  init:
    <<: *moodbase
    command: [init]
    restart: "no"
    depends_on:
      postgres: {condition: service_healthy}

  postgres:
    image: postgres:15
    # By default a failed statement is logged with its values, which may be a patient's.
    command: [postgres, -c, log_min_error_statement=panic, -c, log_error_verbosity=terse]
    environment:
      POSTGRES_USER: moodbase
      POSTGRES_PASSWORD_FILE: /run/password/postgres
      POSTGRES_INITDB_ARGS: --data-checksums
    volumes:
      - database:/var/lib/postgresql/data
      - password:/run/password:ro
    networks: [back]
    shm_size: 256mb
    restart: unless-stopped
    depends_on:
      password: {condition: service_completed_successfully}
    healthcheck:
      <<: *often
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, moodbase]

  # Its messages only wake workers, so it keeps nothing.
  redis:
    image: redis:7
    command: [redis-server, --save, ""]
    networks: [back]
    restart: unless-stopped
    healthcheck:
      <<: *often
      test: [CMD, redis-cli, ping]

  password:
    image: postgres:15
    entrypoint: [sh, /make-password.sh, /run/password]
    volumes:
      - ./deploy/make-password.sh:/make-password.sh:ro
      - password:/run/password
    network_mode: none

networks:
  front:
  back: {internal: true}

volumes:
  certificates:
  database:
  home:
  password:
