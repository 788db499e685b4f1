# Installing and packaging. The Makefile includes this, and gives GO, VERSION and LDFLAGS.

PREFIX     ?= /usr/local
DIST       ?= dist
ARCHES     ?= amd64 arm64
MAINTAINER ?= Bulkhead <root@localhost>
# The programs to install, and a supervisor that runs here, which prints the completions.
FROM       ?= bin
NATIVE     ?= $(FROM)/supervisor

# episodes links none of the code that carries the version in the other programs.
LDFLAGS  += -X main.release=$(VERSION)
PROGRAMS := supervisor episodes agent-chat agent-http agent-workspace
# A version that dpkg can order: the tag, or without one the number of commits.
RELEASE = $(subst -,+,$(if $(findstring .,$(VERSION)),$(VERSION:v%=%),0.0.$(shell git rev-list --count HEAD 2>/dev/null || echo 0)+$(VERSION)))

top        = $(DESTDIR)$(PREFIX)
user_units = $(if $(filter /usr,$(PREFIX)),lib,share)/systemd/user
zsh_dir    = share/zsh/$(if $(filter /usr,$(PREFIX)),vendor-completions,site-functions)
fish_dir   = share/fish/vendor_completions.d
bash_dir   = share/bash-completion/completions
relocate   = sed -e 's|=/usr/bin/|=$(PREFIX)/bin/|' -e 's|//usr/share/|/$(PREFIX)/share/|'

.PHONY: install uninstall dist $(DIST)/work/tools

# Under sudo there is often no Go on PATH; what `make build` left is then installed.
install: $(if $(and $(filter bin,$(FROM)),$(shell command -v $(GO))),build) ## Install under PREFIX, staged in DESTDIR
	@test -x '$(FROM)/supervisor' || { echo 'There are no programs in $(FROM)/; run `make build` first.' >&2; exit 1; }
	@set -e; umask 022; top='$(top)'; \
	for dir in bin lib/systemd/system lib/sysusers.d share/doc/bulkhead $(user_units) $(bash_dir) $(zsh_dir) $(fish_dir); do \
		mkdir -p "$$top/$$dir"; \
	done; \
	install -m 755 $(foreach program,$(PROGRAMS),'$(FROM)/$(program)') "$$top/bin/"; \
	for unit in deploy/systemd/system/*; do $(relocate) "$$unit" > "$$top/lib/systemd/system/$${unit##*/}"; done; \
	$(relocate) deploy/systemd/user/bulkhead@.service > "$$top/$(user_units)/bulkhead@.service"; \
	install -m 644 deploy/systemd/sysusers.conf "$$top/lib/sysusers.d/bulkhead.conf"; \
	'$(NATIVE)' completion bash > "$$top/$(bash_dir)/supervisor"; \
	'$(NATIVE)' completion zsh > "$$top/$(zsh_dir)/_supervisor"; \
	'$(NATIVE)' completion fish > "$$top/$(fish_dir)/supervisor.fish"; \
	cp -R $(wildcard README.md LICENSE*) docs "$$top/share/doc/bulkhead/"; \
	chmod -R u=rwX,go=rX "$$top/share/doc/bulkhead"
	@echo 'Installed under $(top). To run a fleet as a service, see docs/operations.md.'

uninstall: ## Remove what `make install` put there; fleets and their data stay
	cd '$(top)' && rm -rf $(addprefix bin/,$(PROGRAMS)) $(subst deploy/,lib/,$(wildcard deploy/systemd/system/*)) \
		$(user_units)/bulkhead@.service lib/sysusers.d/bulkhead.conf share/doc/bulkhead \
		$(bash_dir)/supervisor $(zsh_dir)/_supervisor $(fish_dir)/supervisor.fish

dist: $(addprefix dist-,$(ARCHES)) ## Write a tarball and a .deb for each of ARCHES into DIST
	rm -r '$(DIST)/work'
	cd '$(DIST)' && sha256sum bulkhead_$(RELEASE)_* > SHA256SUMS

# nfpm has a module of its own, which keeps its dependencies out of the product's.
$(DIST)/work/tools:
	CGO_ENABLED=0 $(GO) -C deploy build -o '$(abspath $@)/' tool
	CGO_ENABLED=0 $(GO) build -trimpath -o '$@/' ./cmd/supervisor

dist-%: work  = $(DIST)/work/$*
dist-%: name  = bulkhead_$(RELEASE)_linux_$*
dist-%: stage = $(MAKE) -s install FROM='$(work)/bin' NATIVE='$(DIST)/work/tools/supervisor' >/dev/null
dist-%: $(DIST)/work/tools
	rm -rf '$(work)'
	CGO_ENABLED=0 GOOS=linux GOARCH=$* $(GO) build -trimpath -ldflags '-s -w $(LDFLAGS)' -o '$(work)/bin/' ./cmd/...
	$(stage) DESTDIR='$(work)/tar' PREFIX=/usr/local
	mv '$(work)/tar/usr/local' '$(work)/$(name)'
	tar -C '$(work)' --owner=0 --group=0 --sort=name -czf '$(DIST)/$(name).tar.gz' '$(name)'
	$(stage) DESTDIR='$(work)/deb' PREFIX=/usr
	ARCH=$* RELEASE='$(RELEASE)' MAINTAINER='$(MAINTAINER)' TREE='$(work)/deb' \
		'$(DIST)/work/tools/nfpm' package -f deploy/deb/nfpm.yaml -t '$(DIST)/bulkhead_$(RELEASE)_$*.deb'
