# One image for standing workers, coordinators and MPI ranks. From the repository's root:
#
#   docker build -f deploy/Dockerfile -t caravan .
#
# Not yet built by a container engine: docs/mpi.md says what was checked.

FROM debian:12-slim AS build
COPY scripts/packages /source/scripts/packages
RUN /source/scripts/packages install build openmpi mpich
COPY . /source
WORKDIR /source
RUN make && cmake --install build --component program --prefix /opt/caravan

FROM debian:12-slim
# SSH is how Volcano's launcher reaches the other ranks.
RUN apt-get update \
    && apt-get install -y --no-install-recommends ca-certificates libavahi-client3 libcurl4 libedit2 \
        libfmt9 libpcre2-8-0 libssl3 libutf8proc2 libxxhash0 mpich openmpi-bin openssh-client \
        openssh-server \
    && rm -rf /var/lib/apt/lists/* /etc/ssh/ssh_host_* \
    && useradd --uid 10001 --create-home caravan \
    && install -d -o caravan /cache
COPY --from=build /opt/caravan /usr/local
USER 10001
ENV CARAVAN_CACHE=/cache
EXPOSE 9990
ENTRYPOINT ["caravan"]
CMD ["worker"]
