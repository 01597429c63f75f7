# Put the secrets and any settings in a file named .env beside this one; docs/deployment.md shows how.
services:
  robotsd:
    build: .
    ports:
      - "9309:9309"
      - "9310:9310"
    environment:
      PGPASSWORD: ${POSTGRES_PASSWORD:?set it to a password for the database}
      ROBOTSD_DATABASE_URL: ${ROBOTSD_DATABASE_URL:-postgres://robotsd@postgres/robotsd}
      ROBOTSD_LISTEN: ${ROBOTSD_LISTEN:-0.0.0.0:9309}
      ROBOTSD_PROXY_CA_FILE: ${ROBOTSD_PROXY_CA_FILE:-/data/proxy-ca.pem}
      ROBOTSD_PROXY_LISTEN: ${ROBOTSD_PROXY_LISTEN:-0.0.0.0:9310}
      # A name without a value is passed on if .env or the shell sets it.
      ROBOTSD_ACCESS_LOG:
      ROBOTSD_ALLOW_NETWORKS:
      ROBOTSD_API_KEYS:
      ROBOTSD_API_KEYS_FILE:
      ROBOTSD_CACHE_SIZE:
      ROBOTSD_CA_FILE:
      ROBOTSD_CRAWLERS_FILE:
      ROBOTSD_DEFAULT_DELAY:
      ROBOTSD_FETCH_TIMEOUT:
      ROBOTSD_FORBIDDEN:
      ROBOTSD_LOG:
      ROBOTSD_LOG_FORMAT:
      ROBOTSD_MAX_FETCHES:
      ROBOTSD_MIN_TTL:
      ROBOTSD_NO_AUTH:
      ROBOTSD_PACE_BY:
      ROBOTSD_PERMIT_RETENTION:
      ROBOTSD_PROXY:
      ROBOTSD_PROXY_SUBRESOURCES:
      ROBOTSD_PROXY_TIMEOUT:
      ROBOTSD_PROXY_WAIT:
      ROBOTSD_RETENTION:
      ROBOTSD_RETRY:
      ROBOTSD_TLS_CERT_FILE:
      ROBOTSD_TLS_KEY_FILE:
      ROBOTSD_TTL:
      ROBOTSD_USER_AGENT:
      ROBOTSD_WORKERS:
      # For the health check. The shell's own ROBOTSD_URL is for clients outside the container.
      ROBOTSD_URL: ${HEALTH_CHECK_URL:-http://127.0.0.1:9309}
    volumes:
      # Keeps the proxy's certificate authority, which clients trust.
      - robotsd:/data
      # For the settings that name files.
      - ./config:/etc/robotsd:ro
    depends_on:
      postgres:
        condition: service_healthy
    stop_grace_period: 50s
    restart: unless-stopped

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: robotsd
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it to a password for the database}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: ["CMD", "pg_isready", "--host", "127.0.0.1", "--username", "robotsd"]
      interval: 2s
      retries: 30
    restart: unless-stopped

volumes:
  robotsd:
  postgres:
