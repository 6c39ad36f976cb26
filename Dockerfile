# An image for `troupe launch kubernetes`, without the CUDA back end.
FROM debian:12 AS build
# With micromamba, ./dev fetches GCC 16 and CMake 4.4. The bundle carries GCC's runtime libraries.
COPY --from=mambaorg/micromamba:2 /bin/micromamba /usr/local/bin/
WORKDIR /troupe
COPY . .
RUN ./dev bundle

FROM debian:12-slim
RUN apt-get update && apt-get install --yes --no-install-recommends ca-certificates \
    && rm -rf /var/lib/apt/lists/*
COPY --from=build /troupe/build/troupe.tar.gz /tmp/
RUN tar xf /tmp/troupe.tar.gz -C /opt && rm /tmp/troupe.tar.gz
ENV PATH=/opt/troupe/bin:$PATH
ENTRYPOINT ["troupe"]
