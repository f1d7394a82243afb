VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null)
LDFLAGS  = -s -w -X github.com/ctl/ctl/cmd.version=$(VERSION)
# SERVER is "server" for whichever is at hand, or a release such as redis-7.4 or valkey-9.1.
SERVER  ?= server
WITH_SERVER = server=$$(.ci/tool $(SERVER)) && CTL_TEST_SERVER=$$server
# OTHER_SERVER is for the tests of mixed versions. Where it cannot be installed, they get SERVER twice.
OTHER_SERVER ?= $(if $(filter redis-7.2,$(SERVER)),redis-7.4,redis-7.2)
WITH_SERVERS = server=$$(.ci/tool $(SERVER)) && \
	{ other=$$(.ci/tool $(OTHER_SERVER)) || { ! command -v micromamba >/dev/null && other=$$server && \
		echo "so the tests of mixed versions will use $$server for both" >&2; }; } && \
	CTL_TEST_SERVER=$$server CTL_TEST_OTHER_SERVER=$$other

.PHONY: build demo test soak failovers fuzz bench lint docs dist

build:
	go build -ldflags '$(LDFLAGS)' -o bin/ctl ./cmd/ctl

demo: build
	@$(WITH_SERVER) go run ./internal/dev/demo bin/ctl

# The tests mostly wait for servers, so more run at once than there are cores. RACE= turns the race
# detector off, which halves the time.
RACE ?= -race
test:
	@.ci/tool cc >/dev/null
	@$(WITH_SERVERS) go test $(RACE) -count=1 -parallel 12 -timeout 1h $(TESTFLAGS) ./...

SOAK_RUNS ?= 250
SOAK_PARALLEL ?= 12
SOAK_SEED ?= 1000
soak:
	@$(WITH_SERVERS) go test -count=1 -parallel $(SOAK_PARALLEL) -timeout 3h -v -run '^TestChaos$$' ./internal/dev/e2e -chaos.runs $(SOAK_RUNS) -chaos.seed $(SOAK_SEED)

FAILOVER_RUNS ?= 200
failovers:
	@$(WITH_SERVERS) go test -count=1 -parallel 4 -timeout 1h -v -run '^TestPlannedFailovers$$' ./internal/dev/e2e -failovers.runs $(FAILOVER_RUNS)

FUZZ_TIME ?= 20s
fuzz:
	@grep -r '^func Fuzz' --include='*_test.go' . | sed -E 's|^(.*)/[^/]*:func (Fuzz[A-Za-z]*).*|\1 \2|' | while read -r package target; do \
		go test -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZ_TIME) "$$package" || exit 1; done

bench: build
	@go run ./internal/dev/bench -redis-7.4 "$$(.ci/tool redis-7.4)" -redis-8.8 "$$(.ci/tool redis-8.8)" -valkey-9.1 "$$(.ci/tool valkey-9.1)" $(BENCHFLAGS)

lint:
	"$$(.ci/tool golangci-lint-2.12.2)" run ./...

docs:
	go run ./internal/dev/gendocs reference docs/reference.md

dist:
	VERSION='$(VERSION)' LDFLAGS='$(LDFLAGS)' .ci/dist
