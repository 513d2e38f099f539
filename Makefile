# Go compiles every dependency again for each set of build flags, so there are
# only two sets here: static, as shipped, and with the race detector.
# gRPC's tracing page needs html/template, with which the linker must keep every
# exported method. That would make the programs two fifths larger.
STATIC := CGO_ENABLED=0 GOFLAGS="$(GOFLAGS) -trimpath -tags=grpcnotrace"
RACING := CGO_ENABLED=1 GOFLAGS="$(GOFLAGS) -trimpath -race"
CHECKED := $(if $(filter 1,$(RACE)),$(RACING),$(STATIC))
CHECKED_BIN := $(if $(filter 1,$(RACE)),bin/checked,bin)
# Collecting less often saves the compiler and the linters much of their time.
ROOMY := GOGC=400 GOMEMLIMIT=6GiB

PROGRAMS := ./pilot/cmd/fairway ./cni/cmd/fairway-cni ./cni/cmd/fairway-node
PACKAGES ?= ./...
ARCH ?= $(if $(REGISTRY),amd64 arm64,amd64)

SHELL := bash
.SHELLFLAGS := -eu -o pipefail -c
export PATH := $(PATH):$(CURDIR)/.tools/bin

.PHONY: build demo test test-eager race lint api bench conformance images manifests tools clean help

build: ## Write fairway, fairway-cni and fairway-node to bin/
	$(ROOMY) $(STATIC) go build -ldflags='-s -w' -o bin/ $(PROGRAMS)

demo: ## Watch a name change hands under real requests; needs only Go
	@echo "Building Fairway. The first time takes a few minutes."
	@$(ROOMY) $(STATIC) go build -ldflags='-s -w' -o bin/ ./pilot/cmd/fairway ./test/demo
	@bin/demo

# Three packages run at once even on two cores, since the long ones mostly wait.
test: tools build ## Run every test, or those of PACKAGES, with TESTFLAGS; RACE=1 adds the race detector
	$(ROOMY) $(STATIC) go build -ldflags='-s -w' -o bin/ ./test/testapp ./hack/testreport
	$(if $(filter 1,$(RACE)),$(ROOMY) $(RACING) go build -ldflags=-w -o $(CHECKED_BIN)/ $(PROGRAMS))
	FAIRWAY_CHECKED_BIN="$(CURDIR)/$(CHECKED_BIN)" GORACE=atexit_sleep_ms=0 $(CHECKED) \
		go test -json -vet=off -count=1 -p=3 -timeout=20m $(TESTFLAGS) $(PACKAGES) | bin/testreport

test-eager: ## Run the traffic, authorization and mutual TLS suites with sidecars that are not lazy
	LAZY_SIDECARS=false $(MAKE) test PACKAGES='./test/e2e/traffic ./test/e2e/mtls'

# These share state between goroutines, and need neither Kubernetes' types nor Envoy's to be compiled again.
CONCURRENT := ./internal/feed ./internal/filewatch ./internal/incr/... ./internal/pmap ./registry/merge ./pilot/internal/intern \
	./pilot/internal/agent/dnsproxy ./pilot/internal/agent/identity ./pilot/internal/agent/sds ./pilot/internal/agent/xdsproxy \
	./cni/internal/agentapi ./cni/internal/zds

race: ## Run the race detector on the concurrent packages that build quickly
	$(ROOMY) $(RACING) go test -vet=off -count=1 $(CONCURRENT)

# The linter's cache holds absolute paths. Shared with a checkout that is gone, it reports false findings.
lint: ## Run golangci-lint, which includes vet, on source and tests
	hack/fetch-tools.sh golangci-lint
	$(ROOMY) $(CHECKED) GOLANGCI_LINT_CACHE="$(CURDIR)/.tools/lint-cache" golangci-lint run $(PACKAGES)

api: ## Fail on an incompatible change to the last release's exported Go API
	$(ROOMY) $(STATIC) hack/check-api.sh

bench: build ## Measure the control plane with BENCHFLAGS, beside ISTIOD if that is set
	hack/fetch-tools.sh etcd kube-apiserver
	$(STATIC) go test ./test/bench -run='^$$' -bench=. -benchtime=1x -timeout=1h $(BENCHFLAGS)

conformance: tools build ## Run the Gateway API's suite on a real node: all of it, or the TESTS of one SUITE
	$(ROOMY) $(STATIC) go -C test/conformance/suite test -c -vet=off -o "$(CURDIR)/bin/conformance/suite"
	$(ROOMY) $(STATIC) go -C test/conformance/suite build -o "$(CURDIR)/bin/conformance/" tool
	$(STATIC) go test ./test/conformance -v -run='^$$' -bench='Benchmark$(SUITE)' -benchtime=1x -timeout=2h \
		-programs="$(CURDIR)/bin/conformance" -tests='$(TESTS)' -suiteFlags='$(SUITEFLAGS)'

images: ## Write dist/*.tar for each ARCH, and push them under one tag to REGISTRY if that is set
	for arch in $(ARCH); do \
		$(ROOMY) $(STATIC) GOOS=linux GOARCH=$$arch go build -buildvcs=false -ldflags='-s -w' -o bin/linux-$$arch/ $(PROGRAMS); \
	done
	$(STATIC) go run ./hack/images -arch='$(ARCH)' -bin=bin -out=dist -push=$(REGISTRY)

manifests: ## Refresh the chart's CRDs and kinds, and render manifests/install.yaml
	hack/fetch-tools.sh helm
	$(STATIC) go test ./pilot/internal/config -count=1 -run=InStep -update
	$(STATIC) go test ./manifests -count=1 -run=InStep -update

tools: ## Fetch the programs that the tests need into .tools/
	hack/fetch-tools.sh

clean: ## Remove what was built and fetched
	rm -rf bin dist .tools

help: ## List these targets
	@sed -n 's/^\([a-z]*\):.*## /\1\t/p' $(MAKEFILE_LIST) | expand -t 12
