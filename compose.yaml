# Put both variables in a file named .env beside this one; docs/operations.md shows how.
services:
  robotsd:
    build: .
    ports:
      - "9309:9309"
      - "9310:9310"
    environment:
      ROBOTSD_API_KEYS: ${ROBOTSD_API_KEYS:?set it to name:role:secret}
      ROBOTSD_DATABASE_URL: postgres://robotsd@postgres/robotsd
      ROBOTSD_PROXY_LISTEN: 0.0.0.0:9310
      PGPASSWORD: ${POSTGRES_PASSWORD:?set it to a password for the database}
    volumes:
      # Keeps the proxy's certificate authority, which clients trust.
      - robotsd:/data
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
