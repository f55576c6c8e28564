# From the repository's root: docker build -f deploy/Dockerfile -t joulemark:0.1.0 .
# It runs the server, or any other command that is given to it, such as `metrics` or `run`.
FROM python:3.12-bookworm AS build
COPY . /source
RUN python -m venv /opt/joulemark && /opt/joulemark/bin/pip install --no-cache-dir '/source[metrics,server]'

FROM python:3.12-slim-bookworm
COPY --from=build /opt/joulemark /opt/joulemark
RUN install -d -o 65534 /data
ENV PATH=/opt/joulemark/bin:$PATH
USER 65534
WORKDIR /data
EXPOSE 9877 9878
ENTRYPOINT ["joulemark"]
CMD ["server", "--listen", "0.0.0.0:9878"]
