# `make dist` sets the variables, and runs nfpm from the top of the checkout.
name: bulkhead
arch: ${ARCH}
version: ${RELEASE}
version_schema: none
section: admin
priority: optional
maintainer: ${MAINTAINER}
description: |
  supervisor for long-running, confined LLM agents
  Bulkhead runs a fleet of agents so that a hijacked model can reach only the one
  chat service, API or folder that its agent is pinned to.
depends:
  - systemd | systemd-sysusers
recommends:
  - ca-certificates
contents:
  - src: ${TREE}/usr
    dst: /usr
    type: tree
    expand: true
scripts:
  postinstall: deploy/deb/postinst
  preremove: deploy/deb/prerm
  postremove: deploy/deb/postrm
