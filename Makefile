# `make demo` and `make test` need only Go, Node and make. `make tools` installs what `lint` and `e2e` need.

# Installed tools come first, but Python is among them, so only the targets that need them see them.
WITH_TOOLS := PATH="$(CURDIR)/.tools/bin:$$PATH"
CDK        := node_modules/.bin/cdk

PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64
VERSION   ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
DIST      ?= dist
FUZZTIME  ?= 10m
SEEDS     ?= 1-100000
# Further flags for `go test` and for the CDK CLI.
TESTFLAGS ?=
CDKFLAGS  ?=
# Flags for `make smoke`, such as -help.
SMOKEFLAGS ?=

.PHONY: simulate mutate help demo test race lint e2e tools build dist synth deploy smoke bench fuzz docs picture clean

help: ## list the targets
	@awk -F ':.*## ' '/^[a-z0-9]+:.*## / { printf "  %-9s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

demo: ## replay a deleted access entry and one that was never made, with no AWS account
	@go run ./cmd/nodemedic demo

test: ## run the tests
	go test -timeout 30m $(TESTFLAGS) ./...

race: ## run the tests under the race detector
	go test -race -timeout 40m $(TESTFLAGS) ./...

lint: ## run go vet and golangci-lint
	go vet -tags e2e ./...
	$(WITH_TOOLS) golangci-lint run ./...

e2e: $(CDK) ## test against moto, OpenTofu, kube-apiserver and the CDK CLI
	$(WITH_TOOLS) go test -tags e2e -count 1 -timeout 45m $(TESTFLAGS) ./e2e/...

tools: ## install the tools of lint and e2e into .tools, with micromamba
	scripts/install-tools.sh

build: ## build the CLI and the function into build/
	go build -o build/ ./cmd/nodemedic
	go run ./infra/cmd/function build/function

dist: ## write CLI archives for PLATFORMS, the function's zip and CloudFormation templates into dist/
	go run ./infra/cmd/dist -version '$(VERSION)' -platforms '$(PLATFORMS)' -out '$(DIST)'

synth: $(CDK) ## write the stacks' templates into cdk.out/
	$(CDK) synth --quiet $(CDKFLAGS)

deploy: $(CDK) ## deploy to the account and region of your AWS profile
	$(CDK) deploy --all $(CDKFLAGS)

smoke: ## try the deployment on a new cluster in a sandbox account; costs money, asks first
	@go run ./scripts/smoke $(SMOKEFLAGS)

bench: ## measure the built programs against the targets; FIGURES names some, as in FIGURES='-v sweep'
	$(WITH_TOOLS) go run ./bench $(FIGURES)

fuzz: ## run every fuzz target for FUZZTIME
	scripts/fuzz.sh $(FUZZTIME)

docs: picture ## write docs/findings.md, the README's picture and the golden files
	go test ./internal/cli/render -run TestFindingsPage -update
	go test ./internal/cli -run TestGolden -update

picture: ## draw docs/diagnosis.svg from the CLI's output on a terminal (Linux only)
	go test ./internal/cli -run TestPicture -update

simulate: ## play random histories against the handler: SEEDS is N or FIRST-LAST
	go test -count 1 -timeout 24h -v -run 'TestSeeds$$' ./internal/testkit/safety -seeds $(SEEDS)

mutate: ## remove each guard in turn, and see the simulation catch it
	go test -count 1 -timeout 60m -v $(TESTFLAGS) -run TestEachRemovedGuardIsCaught ./internal/testkit/safety -mutate

clean: ## remove what was built
	rm -rf build dist cdk.out

$(CDK): package-lock.json
	npm ci --no-audit --no-fund
	@touch $@
