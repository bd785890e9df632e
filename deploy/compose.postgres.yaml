# On top of compose.yaml: docker compose -f compose.yaml -f compose.postgres.yaml up -d
services:
  papergate:
    environment:
      PAPERGATE_DATABASE_URL: postgresql://papergate@postgres/papergate
      PGPASSWORD: ${POSTGRES_PASSWORD:?put a password in deploy/.env}
    depends_on:
      - postgres # started, not healthy: recording does not wait for the database

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: papergate
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?put a password in deploy/.env}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, papergate]
      interval: 10s
    security_opt:
      - no-new-privileges:true
    logging:
      driver: local

volumes:
  postgres:
