# Two servers that share one PostgreSQL. It is untried: docs/operating.md has the commands.
x-server: &server
  build: .
  init: true
  # A server ends if the store holds no model yet, and so tries again until one is put there.
  restart: unless-stopped
  command: ["--store=postgresql://shop@database/shop"]
  environment:
    PGPASSWORD: ${PGPASSWORD:?Set PGPASSWORD to a new password for the database}
  secrets: [token]
  depends_on:
    database:
      condition: service_healthy

services:
  database:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: shop
      POSTGRES_PASSWORD: ${PGPASSWORD:?Set PGPASSWORD to a new password for the database}
    ports: ["127.0.0.1:5432:5432"]
    volumes: ["database:/var/lib/postgresql/data"]
    healthcheck:
      test: ["CMD", "pg_isready", "--host=127.0.0.1", "--username=shop"]
      interval: 2s
      retries: 60

  first:
    <<: *server
    ports: ["127.0.0.1:8001:8000"]
    volumes: ["first:/data", "first-cache:/cache"]

  second:
    <<: *server
    ports: ["127.0.0.1:8002:8000"]
    volumes: ["second:/data", "second-cache:/cache"]

secrets:
  token:
    file: token.txt

volumes:
  database:
  first:
  first-cache:
  second:
  second-cache:
