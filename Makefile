GOLANGCI_LINT_VERSION := v2.12.2
GOLANGCI_LINT := bin/tools/$(GOLANGCI_LINT_VERSION)/golangci-lint
# Most specs wait for a deadline, so more run at once than there are cores.
E2E_PROCS ?= 3
GINKGO = go tool ginkgo --procs $(E2E_PROCS) --randomize-all --timeout 45m -v --no-color
ENGINE := $(addprefix ./internal/,edge/... history/... search/... step wait)
DEMO := scenarios/notebook/status-writes-dropped.yaml

.PHONY: help build test race e2e e2e-long demo bench soak lint

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / {printf "  make %-12s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

build: ## Build bin/unsettle and bin/controllers
	go build -o bin/ ./cmd/unsettle ./controllers

test: ## Run the unit and integration tests
	go test $$(go list ./... | grep -v /e2e)

race: ## Run the engine's tests under the race detector
	go test -race $(ENGINE)

e2e: build ## Run every scenario on the sound controllers, and catch every defect
	$(GINKGO) --label-filter '!long' ./e2e

e2e-long: build ## Run the hunts that take a minute or more
	$(GINKGO) --label-filter long ./e2e

demo: build ## Catch the Notebook that never offers CONNECT, then pass without the bug
	@echo "== With the bug"
	bin/unsettle run $(DEMO) --set DEFECT=null-conditions; test $$? -eq 1
	@echo "== Without it"
	bin/unsettle run $(DEMO)

bench: build ## Measure speed and memory; BENCH=REGEXP picks some, BEFORE=BINARY compares hunts, and Peer needs chainsaw on PATH
	go build -o bin/ ./e2e/site ./e2e/depot
	go test ./e2e -run '^$$' -bench '$(or $(value BENCH),.)' -benchtime 1x -timeout 2h
ifndef BENCH
	go test ./internal/edge/proxy -run '^$$' -bench . -benchtime 2000x
	go test ./fakes/kubelet -run '^$$' -bench PodsReady -benchtime 3x
endif

soak: build ## Count wrong verdicts in over 5,000 runs on sound controllers, half of them under load
	go build -o bin/ ./e2e/subject ./e2e/site
	go test ./e2e/soak -run '^$$' -bench . -benchtime 1x -timeout 3h -v

lint: $(GOLANGCI_LINT) ## Run the type checks and golangci-lint
	go build ./...
	go vet ./...
	$(GOLANGCI_LINT) run ./...

$(GOLANGCI_LINT):
	GOBIN="$(abspath $(@D))" go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(GOLANGCI_LINT_VERSION)

-include make/*.mk
