# Settings come from .env, which must hold POSTGRES_PASSWORD and REDIS_PASSWORD. See docs/deployment.md.
name: chaoscast

x-chaoscast: &chaoscast
  build:
    context: .
    args:
      TORCH: ${TORCH:-cpu}
  env_file:
    - path: .env
      required: false
  environment:
    CHAOSCAST_DATABASE_URL: ${CHAOSCAST_DATABASE_URL:-postgresql://chaoscast@postgres:5432/chaoscast}
    PGPASSWORD: ${POSTGRES_PASSWORD:?put a password in .env}
    CHAOSCAST_BROKER_URL: ${CHAOSCAST_BROKER_URL:-redis://:${REDIS_PASSWORD:?put a password in .env}@redis:6379/0}
    CHAOSCAST_ARRAYS_URL: ${CHAOSCAST_ARRAYS_URL:-file:///var/lib/chaoscast/arrays}
    CHAOSCAST_LOG_FORMAT: ${CHAOSCAST_LOG_FORMAT:-json}
  volumes:
    - arrays:/var/lib/chaoscast/arrays
  depends_on:
    postgres:
      condition: service_healthy
    redis:
      condition: service_healthy
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  stop_grace_period: 20s

services:
  api:
    <<: *chaoscast
    command: [api, --host, 0.0.0.0, --port, "8000"]
    ports:
      - ${PUBLISH:-127.0.0.1:8000}:8000
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import httpx; httpx.get("http://127.0.0.1:8000/v2/health/ready", trust_env=False).raise_for_status()
      interval: 10s
      start_period: 5m

  worker:
    <<: *chaoscast
    command: [worker, --pulse, /var/lib/chaoscast/pulse]
    healthcheck:
      test: [CMD-SHELL, find /var/lib/chaoscast/pulse -mmin -1 | grep -q .]
      interval: 10s
      start_period: 5m

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: chaoscast
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?put a password in .env}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, because the server that sets up a new volume listens only on a socket.
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, chaoscast]
      interval: 5s
      start_period: 1m
    restart: unless-stopped

  # It holds only notifications, which are sent again if lost, so it saves nothing.
  redis:
    image: redis:7
    command: [redis-server, --save, "", --requirepass, "${REDIS_PASSWORD:?put a password in .env}"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?put a password in .env}
    healthcheck:
      test: [CMD-SHELL, redis-cli ping | grep -q PONG]
      interval: 5s
    restart: unless-stopped

volumes:
  arrays:
  database:
