GO      ?= go
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo unknown)
LDFLAGS := -X github.com/bulkhead/bulkhead/internal/wire.version=$(VERSION)
# The race detector needs a C compiler, so it is on only where there is one.
RACE    ?= $(shell [ "$$($(GO) env CGO_ENABLED)" = 1 ] && echo -race)

.PHONY: build run test test-real test-full soak bench lint cross clean

build: ## Build the programs into bin/
	@CGO_ENABLED=0 $(GO) build -trimpath -ldflags '$(LDFLAGS)' -o bin/ ./cmd/... ./examples/sampleapi

run: build ## Start the demonstration fleet on this terminal
	@sh examples/demo/run.sh

test: ## Run every test that needs only Go
	$(GO) test $(RACE) -parallel 4 -timeout 20m ./...
	cd examples/email && $(GO) test $(RACE) ./...

test-real: ## Run the tests against real servers, which must be on PATH
	$(GO) test -tags real -run '^TestReal' -timeout 20m ./...

test-full: ## As test-real, with the servers that are slow to set up
	$(GO) test -tags real,full -run '^Test(Real|Full)' -timeout 40m ./...

soak: ## Run the long fault tests
	$(GO) test -tags soak -run '^TestSoak' -timeout 2h -v ./tests/...

bench: ## Run the benchmarks, one package at a time; they need sqlite3 and a quiet machine
	$(GO) test -p 1 -run '^$$' -bench . -timeout 2h ./...

cross: ## Check that the programs compile for macOS and for Linux on arm64
	CGO_ENABLED=0 GOOS=darwin GOARCH=arm64 $(GO) build ./cmd/...
	CGO_ENABLED=0 GOOS=linux GOARCH=arm64 $(GO) build ./cmd/...

lint: ## Run go vet and golangci-lint on all code
	$(GO) vet -tags real,full,soak ./...
	golangci-lint run ./...
	cd examples/email && $(GO) vet ./... && golangci-lint run ./...

clean:
	rm -rf bin dist demo-data
-include deploy/release.mk
