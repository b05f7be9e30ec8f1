# `make help` lists the targets. Each file in mk/ adds some.

.DEFAULT_GOAL := build
MAKEFLAGS += --no-print-directory

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
CLOUD ?= aws

include mk/tools.mk

# Packages are tested in three groups: those whose tests use the lab; the rest of our
# own concurrent code, under the race detector; and all others, without it. Some lab
# tests build the programs with it too. Four folders have targets of their own.
packages = go list -f '{{.ImportPath}} {{.TestImports}} {{.XTestImports}}' ./... | grep -vE '^[^ ]*/test/(interop|vm|bench|chaos)[/ ]'
uses_lab = /\/test\/lab[] ]/
races = $$1 ~ /lastcall\/(drainer|internal)(\/|$$)/
LAB_PACKAGES = $(shell $(packages) | awk '$(uses_lab) { print $$1 }')
RACE_PACKAGES = $(shell $(packages) | awk '!$(uses_lab) && $(races) { print $$1 }')
PLAIN_PACKAGES = $(shell $(packages) | awk '!$(uses_lab) && !($(races)) { print $$1 }')

# Lab tests mostly wait, so more of them overlap than there are cores. Each
# package has a control plane of its own, and two of those fill two cores.
LAB_TEST_FLAGS ?= -p 2 -parallel 8 -timeout 20m

.PHONY: build test test-unit test-race test-lab lint demo lab clean help

build: ## Build the programs into bin/
	go build -ldflags '-X github.com/lastcall/lastcall/internal/settings.Version=$(VERSION)' -o bin/ ./cmd/...

test: test-unit test-race test-lab ## Run the unit, property and lab tests

test-unit:
	@go test $(PLAIN_PACKAGES)

test-race:
	@go test -race $(RACE_PACKAGES)

# Go's test cache cannot see that a program under test has changed, hence -count.
test-lab: lab-tools $(TOOLS)/helm
	@go test -count=1 $(LAB_TEST_FLAGS) $(LAB_PACKAGES)

# Every build tag that a test file asks for, so that no code escapes the linters.
TEST_TAGS = $(shell grep -rhE '^//go:build [a-z]+$$' --include='*.go' test | cut -d' ' -f2 | grep -vxE 'linux|darwin|windows|unix|ignore' | sort -u | paste -sd, -)

lint: $(TOOLS)/golangci-lint ## Run go vet and golangci-lint, and check that go.mod is tidy
	go vet -tags '$(TEST_TAGS)' ./...
	$(TOOLS)/golangci-lint run --build-tags '$(TEST_TAGS)' ./...
	go mod tidy -diff

demo: lab-tools $(TOOLS)/helm ## Watch a full cluster lose a node, on a local control plane (CLOUD=aws, gcp or azure)
	@CLOUD=$(CLOUD) go run ./test/demo

lab: lab-tools $(TOOLS)/helm ## Start a cluster on loopback, to install the chart in and try things by hand
	@go run ./test/playground

clean: ## Remove what was built and fetched
	rm -rf bin dist .tools

help: ## List the targets
	@grep -hE '^[a-z-]+:.*## ' $(MAKEFILE_LIST) | sort | awk -F ':.*## ' '{ printf "%-14s %s\n", $$1, $$2 }'

include $(filter-out mk/tools.mk,$(wildcard mk/*.mk))
