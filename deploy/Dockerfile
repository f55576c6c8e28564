# From the repository's root: docker build -f deploy/Dockerfile -t joulemark:0.1.0 .
FROM python:3.12-bookworm AS build
COPY . /source
RUN python -m venv /opt/joulemark && /opt/joulemark/bin/pip install --no-cache-dir '/source[metrics]'

FROM python:3.12-slim-bookworm
COPY --from=build /opt/joulemark /opt/joulemark
ENV PATH=/opt/joulemark/bin:$PATH
USER 65534
ENTRYPOINT ["joulemark"]
