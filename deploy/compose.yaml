# Secrets go into deploy/.env. See docs/server.md.
name: papergate

services:
  papergate:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    restart: unless-stopped
    init: true
    stop_grace_period: 45s
    environment:
      PAPERGATE_WEB_HOST: 0.0.0.0
      PAPERGATE_WEB_TOKEN: ${PAPERGATE_WEB_TOKEN:?put 16 or more random characters in deploy/.env}
      PAPERGATE_ALERT_URLS: ${PAPERGATE_ALERT_URLS:-}
      PAPERGATE_API_KEY: ${PAPERGATE_API_KEY:-}
      PAPERGATE_API_SECRET: ${PAPERGATE_API_SECRET:-}
      PAPERGATE_API_PASSPHRASE: ${PAPERGATE_API_PASSPHRASE:-}
      PAPERGATE_CHAINLINK_API_KEY: ${PAPERGATE_CHAINLINK_API_KEY:-}
    ports:
      - 127.0.0.1:8787:8787
    volumes:
      - data:/data
    read_only: true
    tmpfs:
      - /tmp
    cap_drop:
      - ALL
    security_opt:
      - no-new-privileges:true
    logging:
      driver: local # it rotates

volumes:
  data:
