# A GitLab CI job that runs a test suite under libfpe. Set LIBFPE_URL to libfpe's git URL.
floating-point:
  image: debian:12
  variables:
    FPE_CI_RUN: make check
  script:
    - apt-get update && apt-get install -y --no-install-recommends ca-certificates git make
    - git clone --depth 1 "$LIBFPE_URL" /tmp/libfpe
    - /tmp/libfpe/scripts/install /usr/local
    - fpe-ci
  artifacts:
    when: always
    paths: [fpe-out]
    reports:
      junit: fpe-out/report.xml
