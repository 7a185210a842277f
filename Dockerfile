# Builds from a clone, or from the unpacked package. docs/install.md says how to run it, and that it is untested.
FROM node:22-bookworm AS build
WORKDIR /opt/skerry
COPY . .
# The package is compiled already, and has no lock file.
RUN if [ -d scripts ]; then npm ci && npm prune --omit=dev; \
    else npm pkg delete scripts.prepare && npm install --omit=dev; fi

FROM node:22-bookworm-slim
WORKDIR /opt/skerry
COPY --from=build /opt/skerry/package.json ./
COPY --from=build /opt/skerry/node_modules node_modules
COPY --from=build /opt/skerry/dist dist
RUN chmod +x dist/cli/main.js && ln -s /opt/skerry/dist/cli/main.js /usr/local/bin/skerry \
    && install -d -o node -g node -m 700 /var/lib/skerry
USER node
ENV SKERRY_DATA=/var/lib/skerry
VOLUME /var/lib/skerry
ENTRYPOINT ["skerry"]
CMD ["broker"]
