# The server with PostgreSQL. See docs/server.md.
name: joulemark
services:
  server:
    build: {context: .., dockerfile: deploy/Dockerfile}
    image: joulemark:0.1.0
    environment:
      JOULEMARK_TOKEN: ${JOULEMARK_TOKEN:?make one with openssl rand -hex 16}
      JOULEMARK_DATABASE: postgresql://joulemark:${POSTGRES_PASSWORD:?make one with openssl rand -hex 16}@database/joulemark
    # For other machines, put a proxy with TLS in front of this.
    ports: ["127.0.0.1:9878:9878"]
    read_only: true
    restart: unless-stopped
    depends_on:
      database: {condition: service_healthy}
  database:
    image: postgres:17
    environment:
      POSTGRES_USER: joulemark
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    volumes: ["database:/var/lib/postgresql/data"]
    restart: unless-stopped
    healthcheck:
      test: ["CMD", "pg_isready", "-h", "127.0.0.1", "-U", "joulemark"]
      interval: 2s
      retries: 30
volumes:
  database:
