FROM node:24-slim AS build
WORKDIR /app
COPY package.json package-lock.json .npmrc ./
RUN npm ci --include=dev --ignore-scripts --no-audit --no-fund
COPY scripts/build.ts scripts/
COPY src src
RUN npm run build

# The bundle holds every library, and git runs only in sandboxes. package.json tells Node that the bundle is ESM.
FROM node:24-slim
WORKDIR /app
ENV NODE_ENV=production HOST=0.0.0.0
COPY package.json LICENSE ./
COPY --from=build /app/dist dist
USER node
EXPOSE 3000
HEALTHCHECK --interval=30s --timeout=5s --start-period=10s \
  CMD ["node", "-e", "fetch(`http://127.0.0.1:${parseInt(process.env.PORT) || 3000}/health`).then((reply) => process.exit(reply.ok ? 0 : 1))"]
# With no shell or npm in between, SIGTERM reaches the server, which drains.
ENTRYPOINT ["node", "/app/dist/cli.js"]
